"""Cluster descriptors for ttnn's mock device."""


def blackhole_ring(chips=4, fused_off_columns=1):
    """Chips in a ring, with four Ethernet channels to each neighbour.

    A Blackhole has 14 columns of cores and gives one to dispatch, so one fused off leaves 12x10.
    """
    ids = range(chips)
    harvesting = {
        "noc_translation": True,
        "harvest_mask": (1 << fused_off_columns) - 1,
        "dram_harvesting_mask": 0,
        "eth_harvesting_mask": 0x120,
        "pcie_harvesting_mask": 2,
    }
    return {
        "arch": dict.fromkeys(ids, "blackhole"),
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
            [{"board_id": 0x41 << 36 | chip}, {"board_type": "p150"}, {"chips": [chip]}]
            for chip in ids
        ],
        "asic_locations": {chip: chip for chip in ids},
    }


def wormhole_pair():
    """An n300 card: two Wormhole chips, of which the first is on the PCIe bus."""
    return {
        "arch": dict.fromkeys((0, 1), "wormhole_b0"),
        "chips": {chip: [chip, 0, 0, 0] for chip in (0, 1)},
        "ethernet_connections": [
            [{"chip": 0, "chan": 8 + link}, {"chip": 1, "chan": link}] for link in (0, 1)
        ],
        "chips_with_mmio": [{0: 0}],
        "harvesting": {chip: {"noc_translation": True, "harvest_mask": 3} for chip in (0, 1)},
        "boards": [[{"board_id": 0x14 << 36}, {"board_type": "n300"}, {"chips": [0, 1]}]],
    }
