"""Cluster descriptors for ttnn's mock device."""


def ring(chips, arch="blackhole", fused_off_columns=1):
    """Chips in a ring, with four Ethernet channels to each neighbour.

    A Blackhole has 14 columns of cores and gives one to dispatch, so one fused off leaves 12x10.
    """
    ids = range(chips)
    blackhole = arch == "blackhole"
    harvesting = {
        "noc_translation": True,
        "harvest_mask": (1 << fused_off_columns) - 1,
        "dram_harvesting_mask": 0,
        "eth_harvesting_mask": 0x120 if blackhole else 0,
        "pcie_harvesting_mask": 2 if blackhole else 0,
    }
    board = {"board_type": "p150" if blackhole else "n150"}
    return {
        "arch": dict.fromkeys(ids, arch),
        "chips": {},
        "chip_unique_ids": {chip: 1000 + chip for chip in ids},
        "ethernet_connections": [
            [{"chip": chip, "chan": 4 + link}, {"chip": (chip + 1) % chips, "chan": 8 + link}]
            for chip in ids
            for link in range(4)
        ],
        "ethernet_connections_to_remote_devices": [],
        "chips_with_mmio": [{chip: chip} for chip in ids],
        "harvesting": {chip: dict(harvesting) for chip in ids},
        "chip_to_bus_id": {chip: hex(1 + chip) for chip in ids},
        "boards": [
            [
                {"board_id": (0x41 if blackhole else 0x18) << 36 | chip},
                dict(board),
                {"chips": [chip]},
            ]
            for chip in ids
        ],
        "asic_locations": {chip: chip for chip in ids},
    }
