#include "client/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "client/text.h"

namespace luad::client {
namespace {

// Every row is padded to the widest cell, so one long name must not be without a bound.
constexpr size_t kMostCellBytes = 120;
constexpr std::string_view kGap = "  ";

// fmt knows which characters take two columns, but tells only by how much it pads them.
size_t Width(std::string_view text) {
  return 2 * text.size() + 1 - fmt::formatted_size("{:<{}}", text, text.size() + 1);
}

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) {
    rows_.front().emplace_back(column.heading);
    widths_.push_back(column.optional ? 0 : column.heading.size());
  }
}

void Table::AddRow(std::vector<std::string> cells) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    std::string& cell = cells.at(i);
    if (cell.empty()) {
      cell.push_back('-');
      continue;
    }
    cell = Escape(Abridge(cell, kMostCellBytes));
    widths_[i] = std::max({widths_[i], columns_[i].heading.size(), Width(cell)});
  }
  rows_.push_back(std::move(cells));
}

std::string Table::Render() const {
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (widths_[i] == 0) continue;
      const size_t padding = widths_[i] - Width(row[i]);
      const size_t before = columns_[i].right_aligned ? padding : 0;
      text.append(before, ' ').append(row[i]).append(padding - before, ' ').append(kGap);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace luad::client
