#include "luad/limits.h"

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace luad {

std::string NamespaceShare::Refusal(std::string_view limit) const {
  return absl::StrCat("the limit of ", std::string(limit), " is reached; a namespace may take ",
                      percent, "% of what others leave");
}

std::string FormatBytes(size_t bytes) {
  const auto in = [bytes](size_t unit) {
    return static_cast<double>(bytes) / static_cast<double>(unit);
  };
  if (bytes >= kGiB) return absl::StrCat(in(kGiB), " GiB");
  if (bytes >= kMiB) return absl::StrCat(in(kMiB), " MiB");
  if (bytes >= kKiB) return absl::StrCat(in(kKiB), " KiB");
  return absl::StrCat(bytes, " bytes");
}

std::string FormatDuration(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

}  // namespace luad
