// Gantry's whole C++ library. See docs/client.md.
//
//   auto gpu = gantry::connect().value();
//   auto scale = gpu.kernel({.entry = "scale", .params = {"ptr<f32> x", "f32 a"}, .source = "s.cu"}).value();
//   auto x = gpu.buffer<float>(4096).value();
//   gantry::Batch batch;
//   batch.launch(scale, x, 2.0f).grid(16).block(256);
//   gantry::Status done = gpu.submit(batch).wait();
#pragma once

#include "gantry/batch.h"
#include "gantry/batcher.h"
#include "gantry/buffer.h"
#include "gantry/client.h"
#include "gantry/kernel.h"
#include "gantry/launch.h"
#include "gantry/mapped.h"
#include "gantry/matmul.h"
#include "gantry/model.h"
#include "gantry/model_spec.h"
#include "gantry/published.h"
#include "gantry/status.h"
#include "gantry/struct.h"
#include "gantry/tensor.h"
#include "gantry/ticket.h"
#include "gantry/tune.h"
#include "gantry/warm.h"
