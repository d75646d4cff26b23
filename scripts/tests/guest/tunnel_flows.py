# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest: gives Open vSwitch COUNT flows that set a tunnel, and match no packet.

The kernel keeps each flow's tunnel by a pointer inside a netlink attribute, which is
aligned to four bytes only. The numbers are those of linux/openvswitch.h.
"""

import socket
import struct
import sys

NETLINK_GENERIC = 16
CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME = 16, 3, 1, 2
REQUEST_AND_ACK, ERROR = 5, 2
NEW = 1
DATAPATH_NAME, DATAPATH_UPCALL_PID = 1, 2
FLOW_KEY, FLOW_ACTIONS, ACTION_SET = 1, 2, 3
KEY_IN_PORT, KEY_ETHERNET, KEY_ETHERTYPE, KEY_IPV4, KEY_TUNNEL = 3, 4, 6, 7, 16
TUNNEL_ID, TUNNEL_DESTINATION, TUNNEL_TTL = 0, 2, 4
HEADER = struct.Struct("IHHIIBBxx")


def pack(attributes):
    packed = b""
    for kind, value in attributes.items():
        value = pack(value) if isinstance(value, dict) else value
        packed += struct.pack(f"HH{len(value)}s0I", 4 + len(value), kind, value)
    return packed


def unpack(packed):
    while packed:
        length, kind = struct.unpack_from("HH", packed)
        yield kind, packed[4:length]
        packed = packed[(length + 3) // 4 * 4:]


def request(family, command, payload):
    """Returns the attributes of the reply, if there is one before the acknowledgement."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_GENERIC) as link:
        link.send(HEADER.pack(HEADER.size + len(payload), family, REQUEST_AND_ACK, 0, 0,
                              command, 2) + payload)
        reply = link.recv(1 << 16)
    if HEADER.unpack_from(reply)[1] != ERROR:
        return dict(unpack(reply[HEADER.size:]))
    if error := struct.unpack_from("i", reply, 16)[0]:
        sys.exit(f"netlink error {error}")


def family_named(name):
    found = request(CONTROLLER, GET_FAMILY, pack({FAMILY_NAME: name + b"\0"}))
    return int.from_bytes(found[FAMILY_ID], sys.byteorder)


request(family_named(b"ovs_datapath"), NEW,
        bytes(4) + pack({DATAPATH_NAME: b"tunnels\0", DATAPATH_UPCALL_PID: bytes(4)}))
datapath, flows = struct.pack("i", socket.if_nametoindex("tunnels")), family_named(b"ovs_flow")
for number in range(int(sys.argv[1])):
    request(flows, NEW, datapath + pack({
        FLOW_KEY: {
            KEY_IN_PORT: bytes(4),
            KEY_ETHERNET: bytes(12),
            KEY_ETHERTYPE: struct.pack("!H", 0x800),
            KEY_IPV4: struct.pack("!IIBBBB", 0x7f010000 + number, 0x7f000001, 254, 0, 1, 0)},
        FLOW_ACTIONS: {ACTION_SET: {KEY_TUNNEL: {
            TUNNEL_ID: struct.pack("!Q", number),
            TUNNEL_DESTINATION: socket.inet_aton("127.0.0.1"),
            TUNNEL_TTL: b"\1"}}}}))
