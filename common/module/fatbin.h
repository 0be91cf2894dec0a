// The table of contents of a fatbin. A pure function, which is safe on any bytes.
#pragma once

#include "common/module/code.h"

namespace gantry::module {

struct FatbinMember {
  Architecture architecture;
  std::string_view code;  // Which may be compressed.
};

// Its cubins and PTX, of which there is at least one.
Result<std::vector<FatbinMember>> read_fatbin(std::string_view bytes);

}  // namespace gantry::module
