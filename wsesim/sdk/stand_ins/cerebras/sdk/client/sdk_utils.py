from wsesim.sdk.slots import calculate_cycles as calculate_cycles
from wsesim.sdk.slots import input_array_to_u32 as input_array_to_u32
from wsesim.sdk.slots import memcpy_view as memcpy_view
