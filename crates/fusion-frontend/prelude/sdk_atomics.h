// clang's builtins behind the SDK's atomics, as CUDA defines those: relaxed, and for the device.
// clang's own are sequentially consistent across the system.
#pragma once

#include "scopes.h"

#define __KFUSE_ON_DEVICE(operation, ...) __KFUSE_UPDATE(operation, __MEMORY_SCOPE_DEVICE, __VA_ARGS__)
#define __nvvm_atom_add_gen_i(...) __KFUSE_ON_DEVICE(add, __VA_ARGS__)
#define __nvvm_atom_add_gen_ll(...) __KFUSE_ON_DEVICE(add, __VA_ARGS__)
#define __nvvm_atom_add_gen_f(...) __KFUSE_ON_DEVICE(add, __VA_ARGS__)
#define __nvvm_atom_add_gen_d(...) __KFUSE_ON_DEVICE(add, __VA_ARGS__)
#define __nvvm_atom_and_gen_i(...) __KFUSE_ON_DEVICE(and, __VA_ARGS__)
#define __nvvm_atom_and_gen_ll(...) __KFUSE_ON_DEVICE(and, __VA_ARGS__)
#define __nvvm_atom_or_gen_i(...) __KFUSE_ON_DEVICE(or, __VA_ARGS__)
#define __nvvm_atom_or_gen_ll(...) __KFUSE_ON_DEVICE(or, __VA_ARGS__)
#define __nvvm_atom_xor_gen_i(...) __KFUSE_ON_DEVICE(xor, __VA_ARGS__)
#define __nvvm_atom_xor_gen_ll(...) __KFUSE_ON_DEVICE(xor, __VA_ARGS__)
#define __nvvm_atom_min_gen_i(...) __KFUSE_ON_DEVICE(min, __VA_ARGS__)
#define __nvvm_atom_min_gen_ui(...) __KFUSE_ON_DEVICE(min, __VA_ARGS__)
#define __nvvm_atom_min_gen_ll(...) __KFUSE_ON_DEVICE(min, __VA_ARGS__)
#define __nvvm_atom_min_gen_ull(...) __KFUSE_ON_DEVICE(min, __VA_ARGS__)
#define __nvvm_atom_max_gen_i(...) __KFUSE_ON_DEVICE(max, __VA_ARGS__)
#define __nvvm_atom_max_gen_ui(...) __KFUSE_ON_DEVICE(max, __VA_ARGS__)
#define __nvvm_atom_max_gen_ll(...) __KFUSE_ON_DEVICE(max, __VA_ARGS__)
#define __nvvm_atom_max_gen_ull(...) __KFUSE_ON_DEVICE(max, __VA_ARGS__)
#define __nvvm_atom_inc_gen_ui(...) __KFUSE_ON_DEVICE(uinc, __VA_ARGS__)
#define __nvvm_atom_dec_gen_ui(...) __KFUSE_ON_DEVICE(udec, __VA_ARGS__)
#define __nvvm_atom_xchg_gen_i __kfuse::exchange<__MEMORY_SCOPE_DEVICE>
#define __nvvm_atom_xchg_gen_ll __kfuse::exchange<__MEMORY_SCOPE_DEVICE>
#define __nvvm_atom_cas_gen_us __kfuse::compare_and_swap<__MEMORY_SCOPE_DEVICE>
#define __nvvm_atom_cas_gen_i __kfuse::compare_and_swap<__MEMORY_SCOPE_DEVICE>
#define __nvvm_atom_cas_gen_ll __kfuse::compare_and_swap<__MEMORY_SCOPE_DEVICE>

// clang's own compare these as signed numbers.
#define __nvvm_atom_cta_min_gen_ui(...) __KFUSE_UPDATE(min, __MEMORY_SCOPE_WRKGRP, __VA_ARGS__)
#define __nvvm_atom_cta_min_gen_ull(...) __KFUSE_UPDATE(min, __MEMORY_SCOPE_WRKGRP, __VA_ARGS__)
#define __nvvm_atom_cta_max_gen_ui(...) __KFUSE_UPDATE(max, __MEMORY_SCOPE_WRKGRP, __VA_ARGS__)
#define __nvvm_atom_cta_max_gen_ull(...) __KFUSE_UPDATE(max, __MEMORY_SCOPE_WRKGRP, __VA_ARGS__)
#define __nvvm_atom_sys_min_gen_ui(...) __KFUSE_UPDATE(min, __MEMORY_SCOPE_SYSTEM, __VA_ARGS__)
#define __nvvm_atom_sys_min_gen_ull(...) __KFUSE_UPDATE(min, __MEMORY_SCOPE_SYSTEM, __VA_ARGS__)
#define __nvvm_atom_sys_max_gen_ui(...) __KFUSE_UPDATE(max, __MEMORY_SCOPE_SYSTEM, __VA_ARGS__)
#define __nvvm_atom_sys_max_gen_ull(...) __KFUSE_UPDATE(max, __MEMORY_SCOPE_SYSTEM, __VA_ARGS__)
