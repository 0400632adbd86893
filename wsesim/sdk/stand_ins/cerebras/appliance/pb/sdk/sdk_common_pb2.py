from wsesim.host.copies.arguments import MemcpyDataType as MemcpyDataType
from wsesim.host.copies.arguments import MemcpyOrder as MemcpyOrder
