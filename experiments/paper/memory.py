"""Table 5: what each size takes of a PE's SRAM and of the wafer."""

from experiments.output import Table
from experiments.paper.settings import DEEP, SIZES
from experiments.paper.solves import Results
from wsesim.validation.data_set import read_table


def table(results: Results) -> Table:
    rows = []
    for size in (size for size in SIZES if DEEP.at(size) in results):
        result, (logged,) = results.document(DEEP.at(size)), read_table("glow_memory", size=size)
        constants, row = result["constants"], {"Size": size}
        columns = {"Simulated": result["program"]}
        if results[DEEP.at(size)].is_glow_on_cs3:
            columns["CS-3"] = vars(logged)
        for origin, used in columns.items():
            code, data = used["code_bytes"], used["data_bytes"]
            row |= {f"{origin} code": code, f"{origin} data": data}
            row[f"{origin} % of SRAM"] = 100 * (code + data) / constants["sram.bytes"]
        wafer = constants["mesh.width"] * constants["mesh.height"]
        rows.append(row | {"PEs": result["pes"], "% of the wafer": 100 * result["pes"] / wafer})
    notes = "Both include the host runtime's share. The simulated code size is an estimate."
    return Table("Table 5. Bytes of a PE's SRAM, and PEs in use", rows, f"{results.origins} {notes}")
