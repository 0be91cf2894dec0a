// Gantry's client library. See docs/client.md.
#pragma once

#include "gantry/batch.h"
#include "gantry/batcher.h"
#include "gantry/buffer.h"
#include "gantry/client.h"
#include "gantry/kernel.h"
#include "gantry/launch.h"
#include "gantry/mapped.h"
#include "gantry/matmul.h"
#include "gantry/published.h"
#include "gantry/status.h"
#include "gantry/tensor.h"
#include "gantry/ticket.h"
#include "gantry/warm.h"
