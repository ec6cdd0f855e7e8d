// Stands in for the CUDA or HIP SDK where none is installed. It is included before every source.
#pragma once

#include "qualifiers.h"
#include "support.h"
#include "math.h"
#include "vectors.h"
#include "indices.h"
#include "bits.h"
#include "memory.h"
#include "hints.h"
#include "atomics.h"
#include "warp.h"
#include "runtime.h"
