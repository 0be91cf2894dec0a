// Atomics and fences. They are real ones, since other streams and the client run at the same time.
#pragma once

namespace gantry_host {

template <typename Value>
struct Exactly {
  using Type = Value;
};

// Replaces the value with change(value), and returns the old one.
template <typename Value, typename Change>
Value update(Value* address, Change change) {
  Value old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  for (;;) {
    Value next = change(old);
    if (__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) return old;
  }
}

template <typename Value>
concept Integer = requires(Value value) { value % value; };

}  // namespace gantry_host

#define GANTRY_HOST_ATOMIC(name, Kind, changed)                                       \
  template <Kind Value>                                                               \
  Value name(Value* address, typename gantry_host::Exactly<Value>::Type value) {      \
    return gantry_host::update(address, [&](Value old) -> Value { return changed; }); \
  }

#define GANTRY_HOST_SCOPED_ATOMIC(name, Kind, changed) \
  GANTRY_HOST_ATOMIC(name, Kind, changed)              \
  GANTRY_HOST_ATOMIC(name##_block, Kind, changed)      \
  GANTRY_HOST_ATOMIC(name##_system, Kind, changed)

GANTRY_HOST_SCOPED_ATOMIC(atomicAdd, typename, old + value)
GANTRY_HOST_SCOPED_ATOMIC(atomicExch, typename, value)
GANTRY_HOST_SCOPED_ATOMIC(atomicSub, gantry_host::Integer, old - value)
GANTRY_HOST_SCOPED_ATOMIC(atomicMin, gantry_host::Integer, value < old ? value : old)
GANTRY_HOST_SCOPED_ATOMIC(atomicMax, gantry_host::Integer, value > old ? value : old)
GANTRY_HOST_SCOPED_ATOMIC(atomicAnd, gantry_host::Integer, old& value)
GANTRY_HOST_SCOPED_ATOMIC(atomicOr, gantry_host::Integer, old | value)
GANTRY_HOST_SCOPED_ATOMIC(atomicXor, gantry_host::Integer, old ^ value)
GANTRY_HOST_SCOPED_ATOMIC(atomicInc, gantry_host::Integer, old >= value ? 0 : old + 1)
GANTRY_HOST_SCOPED_ATOMIC(atomicDec, gantry_host::Integer, old == 0 || old > value ? value : old - 1)

#define GANTRY_HOST_CAS(name)                                                     \
  template <gantry_host::Integer Value>                                           \
  Value name(Value* address, typename gantry_host::Exactly<Value>::Type expected, \
             typename gantry_host::Exactly<Value>::Type value) {                  \
    return __sync_val_compare_and_swap(address, expected, value);                 \
  }

GANTRY_HOST_CAS(atomicCAS)
GANTRY_HOST_CAS(atomicCAS_block)
GANTRY_HOST_CAS(atomicCAS_system)

inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
