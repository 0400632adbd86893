from wsesim.sdk.port_maps import convert_input_tensor as convert_input_tensor
from wsesim.sdk.port_maps import format_output_tensor as format_output_tensor
from wsesim.sdk.port_maps import prepare_output_tensor as prepare_output_tensor
from wsesim.sdk.sdk_utils import input_array_to_u32 as input_array_to_u32
from wsesim.sdk.sdk_utils import memcpy_view as memcpy_view
