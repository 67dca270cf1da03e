"""Turns a model's ONNX graph into C.

`lowering` and `operators` make loops of the graph's nodes; `per_row` and `fusion` rearrange them; `nests`,
`blocking` and `kernels` write each as a function; `program` gives them memory; `monitor` adds the rest.
"""

VERSION = 2
"""Raise this when the generated code changes, so that stored costs and built libraries are not reused."""
