# SPDX-License-Identifier: GPL-2.0
"""An ELF file's symbols and source lines, through elfutils' libdw."""

import ctypes
import functools
import os
import weakref
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

from . import Error, distribution

STT_FUNC = 2
TAG_INLINED_SUBROUTINE, TAG_SUBPROGRAM = 0x1d, 0x2e
AT_CALL_FILE, AT_CALL_LINE = 0x58, 0x59
# Dwarf_Die and Dwarf_Attribute, whose fields we do not read.
Die = c_uint64 * 4
Attribute = c_uint64 * 3
# Name: what it returns, and then what it takes. Those that fill in results take pointers.
FUNCTIONS = {
    "dwfl_begin": (c_void_p, c_void_p),
    "dwfl_end": (None, c_void_p),
    "dwfl_report_offline": (c_void_p, c_void_p, c_char_p, c_char_p, c_int),
    "dwfl_report_end": (c_int, c_void_p, c_void_p, c_void_p),
    "dwfl_errmsg": (c_char_p, c_int),
    "dwfl_module_getelf": (c_void_p, c_void_p, c_void_p),
    "dwfl_module_getdwarf": (c_void_p, c_void_p, c_void_p),
    "dwelf_elf_gnu_build_id": (ctypes.c_ssize_t, c_void_p, c_void_p),
    "dwfl_module_getsymtab": (c_int, c_void_p),
    "dwfl_module_getsym_info": (c_char_p, c_void_p, c_int, *[c_void_p] * 5),
    "dwfl_module_getsrc": (c_void_p, c_void_p, c_uint64),
    "dwfl_lineinfo": (c_char_p, *[c_void_p] * 6),
    "dwfl_module_addrdie": (c_void_p, c_void_p, c_uint64, c_void_p),
    "dwarf_getscopes": (c_int, c_void_p, c_uint64, c_void_p),
    "dwarf_getscopes_die": (c_int, c_void_p, c_void_p),
    "dwarf_tag": (c_int, c_void_p),
    "dwarf_diename": (c_char_p, c_void_p),
    "dwarf_attr": (c_void_p, c_void_p, c_uint, c_void_p),
    "dwarf_formudata": (c_int, c_void_p, c_void_p),
    "dwarf_getsrcfiles": (c_int, c_void_p, c_void_p, c_void_p),
    "dwarf_filesrc": (c_char_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "free": (None, c_void_p),
}


class NotElf(Exception):
    """With libdw's reason."""


class ElfSymbol(ctypes.Structure):
    _fields_ = [("name", c_uint32), ("info", ctypes.c_uint8), ("other", ctypes.c_uint8),
                ("section", ctypes.c_uint16), ("value", c_uint64), ("size", c_uint64)]


class Symbol(NamedTuple):
    """A module's sections are laid out one after another, so its addresses differ too."""

    name: str
    section: int
    address: int
    size: int
    is_function: bool


class Line(NamedTuple):
    function: str
    file: str
    number: int


@functools.cache
def libdw() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libdw.so.1")
    except OSError:
        raise Error("libdw is needed to read debug info; "
                    f"{distribution.install('libdw1')}, or give --no-lines") from None
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


class ElfFile:
    def __init__(self, path: Path) -> None:
        dw = self._dw = libdw()
        # Dwfl_Callbacks. Unlike the standard one, this search never asks a debuginfod server.
        self._callbacks = (c_void_p * 4)(None, *(ctypes.cast(function, c_void_p) for function in (
            dw.dwfl_build_id_find_debuginfo, dw.dwfl_offline_section_address)))
        session = dw.dwfl_begin(self._callbacks)
        weakref.finalize(self, dw.dwfl_end, session)
        self._module = dw.dwfl_report_offline(session, b"", os.fsencode(path), -1)
        if not self._module or dw.dwfl_report_end(session, None, None):
            raise NotElf(dw.dwfl_errmsg(-1).decode())

    def has_lines(self) -> bool:
        return bool(self._dw.dwfl_module_getdwarf(self._module, byref(c_uint64())))

    def build_id(self) -> str:
        elf, bits = self._dw.dwfl_module_getelf(self._module, byref(c_uint64())), c_void_p()
        length = self._dw.dwelf_elf_gnu_build_id(elf, byref(bits))
        return ctypes.string_at(bits, length).hex() if length > 0 else ""

    def symbols(self) -> Iterator[Symbol]:
        symbol, address, section = ElfSymbol(), c_uint64(), c_uint32()
        results = byref(symbol), byref(address), byref(section), None, None
        for number in range(self._dw.dwfl_module_getsymtab(self._module)):
            if name := self._dw.dwfl_module_getsym_info(self._module, number, *results):
                yield Symbol(os.fsdecode(name), section.value, address.value, symbol.size,
                             symbol.info & 0xf == STT_FUNC)

    def _number(self, die: ctypes.Array[c_uint64], attribute: int) -> int:
        value, room = c_uint64(), Attribute()
        self._dw.dwarf_formudata(self._dw.dwarf_attr(die, attribute, room), byref(value))
        return value.value

    def _scopes(self, unit: int, address: int) -> list[ctypes.Array[c_uint64]]:
        """The entries around an address, innermost first, as they nest after inlining."""
        inner, nested = POINTER(Die)(), POINTER(Die)()
        count = 0
        if self._dw.dwarf_getscopes(unit, address, byref(inner)) > 0:
            count = self._dw.dwarf_getscopes_die(inner, byref(nested))
        scopes = [Die(*nested[number]) for number in range(count)]
        self._dw.free(inner)
        self._dw.free(nested)
        return scopes

    def lines(self, address: int) -> list[Line]:
        """The code at an address, and then each call that inlined it. Assembly has no function."""
        dw, number, bias, files = self._dw, c_int(), c_uint64(), c_void_p()
        file = dw.dwfl_lineinfo(dw.dwfl_module_getsrc(self._module, address), None, byref(number),
                                None, None, None)
        if not file:
            return []
        found, place = [], (os.fsdecode(file), number.value)
        unit = dw.dwfl_module_addrdie(self._module, address, byref(bias))
        dw.dwarf_getsrcfiles(unit, byref(files), None)
        for scope in self._scopes(unit, address - bias.value):
            if (tag := dw.dwarf_tag(scope)) in (TAG_INLINED_SUBROUTINE, TAG_SUBPROGRAM):
                found.append(Line(os.fsdecode(dw.dwarf_diename(scope) or b""), *place))
                if tag == TAG_SUBPROGRAM:
                    return found
                file = dw.dwarf_filesrc(files, self._number(scope, AT_CALL_FILE), None, None)
                place = os.fsdecode(file or b""), self._number(scope, AT_CALL_LINE)
        return [*found, Line("", *place)]
