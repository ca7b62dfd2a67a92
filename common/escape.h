// Keeps somebody else's bytes plain text, in a log, a table or a label.

#pragma once

#include <string>
#include <string_view>

namespace luad {

// Whether a character acts on a terminal or on the text around it: the C0 and C1 controls, DEL,
// Unicode's own line breaks, and the controls of the direction of text.
bool IsControl(unsigned code);

// One line of UTF-8, in which controls and bytes that are not UTF-8 are spelled as Lua's escapes:
// \n, \x1B, \u{202E}. The ASCII controls in `keep` stay as they are. So do backslashes, which makes
// it safe to escape a text twice, and impossible to undo.
std::string Escape(std::string_view bytes, std::string_view keep = {});

}  // namespace luad
