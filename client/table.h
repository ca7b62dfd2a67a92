#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace luad::client {

// Aligned columns under headings. A cell may hold any bytes, and never takes more than its line.
class Table {
 public:
  struct Column {
    std::string_view heading;
    bool right_aligned = false;
    bool optional = false;  // Left out if all of its cells are empty.
  };

  explicit Table(std::vector<Column> columns);

  // One cell for each column. An empty one shows as "-", and a long one loses its middle.
  void AddRow(std::vector<std::string> cells);

  // Whole lines.
  [[nodiscard]] std::string Render() const;

 private:
  const std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;  // The first has the headings.
  std::vector<size_t> widths_;                  // 0 for a column that is left out.
};

}  // namespace luad::client
