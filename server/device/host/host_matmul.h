// A matrix product by a plain loop, on the calling thread.
#pragma once

#include "server/device/matmul.h"

namespace gantry::device::host {

void multiply(const MatmulCall& call);

}  // namespace gantry::device::host
