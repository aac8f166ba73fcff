"""Damaged bytecode is read or refused, and never harms the process."""

import subprocess

import floe
from programs import ADD
from test_process import binary


def bytecode(text):
    words = [*binary("penguin-opt"), "--emit-bytecode"]
    return subprocess.run(words, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


def test_a_bit_changed_in_each_byte():
    whole, refusals = bytecode(ADD), []
    for at in range(len(whole)):
        try:
            floe.emit(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :], "hlo")
        except floe.CompileError as error:
            refusals.append(str(error))
    assert any("the bytecode is damaged" in refusal for refusal in refusals)
    assert [refusal for refusal in refusals if "internal error" in refusal] == []


def test_a_type_that_holds_itself_is_refused():
    """Upstream's reader spins on this. A tuple is its code, 15, its length and its members, each doubled plus one."""
    whole = bytecode("func.func private @f(tuple<i1>)")
    member = whole.index(bytes([2 * 15 + 1, 2 * 1 + 1])) + 2
    refusals = ""
    for position in range(3):
        try:
            floe.emit(whole[:member] + bytes([2 * position + 1]) + whole[member + 1 :], "hlo")
        except floe.CompileError as error:
            refusals += str(error)
    assert "went past its limit on time or memory" in refusals
