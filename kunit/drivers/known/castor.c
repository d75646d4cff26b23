// SPDX-License-Identifier: GPL-2.0
#define LEAKER castor
#define LEAKER_FRAME 256
#include "leaker.h"
