from wsesim.host.copies import MemcpyDataType as MemcpyDataType
from wsesim.host.copies import MemcpyOrder as MemcpyOrder
