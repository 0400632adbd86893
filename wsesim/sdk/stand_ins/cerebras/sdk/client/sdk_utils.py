from wsesim.sdk.sdk_utils import calculate_cycles as calculate_cycles
from wsesim.sdk.sdk_utils import input_array_to_u32 as input_array_to_u32
from wsesim.sdk.sdk_utils import memcpy_view as memcpy_view
