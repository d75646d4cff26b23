# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest: leaves COUNT bulk reads pending on a silent USB DEVICE, and says so.

usbfs keeps the buffers of a large transfer in a scatterlist alone.
"""

import ctypes
import fcntl
import os
import signal
import sys

BULK, FIRST_IN_ENDPOINT = 3, 0x81
# Two buffers of whole pages, and one from a slab.
BYTES = 2 * 16384 + 512


class Urb(ctypes.Structure):
    """struct usbdevfs_urb."""

    _fields_ = [("type", ctypes.c_ubyte), ("endpoint", ctypes.c_ubyte), ("status", ctypes.c_int),
                ("flags", ctypes.c_uint), ("buffer", ctypes.c_void_p),
                ("buffer_length", ctypes.c_int), ("results", ctypes.c_int * 5),
                ("context", ctypes.c_void_p)]


SUBMIT_URB = 2 << 30 | ctypes.sizeof(Urb) << 16 | ord("U") << 8 | 10

device = os.open(sys.argv[1], os.O_RDWR)
buffer = ctypes.create_string_buffer(BYTES)
for _ in range(int(sys.argv[2])):
    fcntl.ioctl(device, SUBMIT_URB, Urb(BULK, FIRST_IN_ENDPOINT, buffer=ctypes.addressof(buffer),
                                        buffer_length=BYTES))
print("pending", flush=True)
signal.pause()
