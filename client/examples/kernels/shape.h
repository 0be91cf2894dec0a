// The network's sizes, shared by the program and its kernels.
#pragma once

namespace gantry::example {

inline constexpr int kColumns = 7;
inline constexpr int kRows = 6;
inline constexpr int kCells = kColumns * kRows;

// A position is a class token, which the heads read, and then a token for each cell.
inline constexpr int kTokens = 1 + kCells;
// What a token can be: an empty cell, either side's stone, or the class token.
inline constexpr int kPieces = 4;

inline constexpr int kLayers = 7;
inline constexpr int kWidth = 128;
inline constexpr int kHidden = 4 * kWidth;
inline constexpr int kHeads = 4;
inline constexpr int kHeadWidth = kWidth / kHeads;
inline constexpr float kNormEpsilon = 1e-5f;

// A logit for each column, then the value.
inline constexpr int kOutputs = kColumns + 1;

// A thread moves 16 bytes at a time, so this many threads share a token.
inline constexpr int kPack = 8;
inline constexpr int kTokenThreads = kWidth / kPack;
// In a block of the kernels that treat each token apart.
inline constexpr int kBlockTokens = 8;

// A warp of the attention kernel takes 16 queries.
inline constexpr int kAttentionWarps = (kTokens + 15) / 16;

// A GEMM's warp makes this many columns, from operands that pass through shared memory in slices.
inline constexpr int kWarpColumns = 32;
inline constexpr int kSliceDepth = 64;
// The padding keeps eight rows of a slice in different banks.
inline constexpr int kSlicePitch = kSliceDepth + kPack;

// What a GEMM does with a sum after it has added the bias.
enum Epilogue { kStore, kGelu, kAddToOutput };

}  // namespace gantry::example
