// SPDX-License-Identifier: GPL-2.0
#define LEAKER pollux
#define LEAKER_FRAME 384
#include "leaker.h"
