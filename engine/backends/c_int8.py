"""`c-int8`: the generated C of a network's quantised graph, compiled for this host."""

from engine.backends.c_float import C
from engine.backends.onnx_int8 import OnnxInt8


class CInt8(C):
    name = "c-int8"
    source = OnnxInt8()


BACKEND = CInt8()
