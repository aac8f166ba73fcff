"""Builds small NEFFs and NTFFs for the tests."""

import gzip
import io
import json
import struct
import tarfile

import numpy as np

ENGINES = {"pe": "PE", "act": "Activation", "pool": "Pool", "dve": "DVE", "sp": "SP"}
# The semaphore that counts each engine's instructions.
COUNTERS = {"pool": 3, "act": 4, "pe": 5, "dve": 6}
U64, U8, BF16, I32, U32, F32 = 1, 3, 6, 8, 9, 10
ADD, SUBTRACT, MULTIPLY, MAXIMUM = 4, 5, 6, 8
PITCH = 1 << 18
ID = bytes(range(1, 17))


def sbuf(byte, partition=0):
    return partition * PITCH + byte


def psum(byte, partition=0):
    return 0x2000000 + partition * 0x8000 + byte


def pattern(rank, address, *dims):
    """`dims` are pairs of a step and a count, innermost first."""
    steps, counts = zip(*dims, *[(1, 1)] * (rank - len(dims)), strict=True)
    return struct.pack(f"<I{rank}h{rank}H", address, *steps, *counts)


def word(value):
    return struct.pack("<f" if isinstance(value, float) else "<i" if value < 0 else "<I", value)


def slot(opcode, fields=None, wait=None, update=None):
    """`fields` maps an offset to a byte, or to bytes."""
    result = bytearray(64)
    result[:2] = opcode, 16
    if wait:
        result[4:6], result[8:12] = (5, wait[0]), word(wait[1])
    if update:
        result[6:8] = 0x13, update
    for offset, value in (fields or {}).items():
        value = bytes([value]) if isinstance(value, int) else value
        result[offset : offset + len(value)] = value
    return bytes(result)


def side(prefix, name, dtype, offset, sizes, steps):
    return {
        prefix: name,
        f"{prefix}_dtype": dtype,
        f"{prefix}_off": offset,
        f"{prefix}_sizes": sizes,
        f"{prefix}_steps": steps,
    }


class Core:
    """Each instruction waits for the one that was added before it, unless it is given a wait of its own."""

    def __init__(self):
        self.variables = {"SB": {"type": "state-buffer", "var_id": 0}}
        self.tensors, self.files, self.queues = {}, {}, {}
        self.code = {engine: [slot(0xB1), slot(0xCC)] for engine in ENGINES}
        self.transfers = {engine: [] for engine in ENGINES}
        self.counts, self.last = {}, None

    def variable(self, name, kind, size=0, **more):
        self.variables[name] = {"type": kind, "var_id": len(self.variables), "size": size, "ops": [], **more}
        return self.variables[name]["var_id"]

    def tensor(self, name, kind, shape, dtype="float32"):
        self.tensors[name] = {"dtype": dtype, "tf_shape": list(shape)}
        return self.variable(name, kind, int(np.prod(shape)) * np.dtype(dtype).itemsize)

    def constant(self, name, array):
        file = io.BytesIO()
        np.save(file, array)
        self.files[f"{name}.npy"] = file.getvalue()
        self.tensors[name] = {"dtype": array.dtype.name, "tf_shape": list(array.shape)}
        return self.variable(name, "file", array.nbytes, file_name=f"{name}.npy")

    def count(self, semaphore, amount):
        self.counts[semaphore] = self.counts.get(semaphore, 0) + amount
        self.last = semaphore, self.counts[semaphore]
        return self.last

    def add(self, engine, opcode, fields=None, wait=...):
        self.code[engine].append(slot(opcode, fields, self.last if wait is ... else wait, COUNTERS[engine]))
        return self.count(COUNTERS[engine], 1)

    def transfer(self, *descriptors, queue="qIO", wait=...):
        self.queues.setdefault(queue, {"num_queues": 16})
        number = len(self.transfers["sp"])
        self.transfers["sp"].append({"id": number, "queue": queue, "semaphore": 8 + number, "desc": descriptors})
        self.code["sp"].append(slot(0xC1, {12: queue.encode(), 48: word(number)}, self.last if wait is ... else wait))
        return self.count(8 + number, 16)

    def sides(self, name, address, prefixes):
        """A whole tensor in HBM, and its rows on the partitions."""
        dtype, (rows, *rest) = self.tensors[name].values()
        run = int(np.prod(rest)) * np.dtype(dtype).itemsize
        in_hbm = side(prefixes[0], name, dtype, 0, [run, rows], [1, run])
        return {"op": "copy", **in_hbm, **side(prefixes[1], "SB", dtype, address, [run, rows], [1, PITCH])}

    def load(self, name, address, **how):
        return self.transfer(self.sides(name, address, ["from", "to"]), **how)

    def store(self, name, address, **how):
        return self.transfer(self.sides(name, address, ["to", "from"]), **how)

    def members(self, folder):
        definition = {"var": self.variables, "dma_queue": self.queues}
        members = {**self.files, "tensor_map.json": json.dumps(self.tensors).encode()}
        for engine, name in ENGINES.items():
            definition |= {engine: f"{name}.json", f"{engine}_instr": f"{name}.bin"}
            members[f"{name}.json"] = json.dumps({"dma": self.transfers[engine]}).encode()
            members[f"{name}.bin"] = b"".join(self.code[engine])
        members["def.json"] = json.dumps(definition).encode()
        return {f"{folder}/{name}": data for name, data in members.items()}


def members_of(*cores, target="cayman"):
    graphs = [{"definition": f"sg0{number}/def.json"} for number in range(len(cores))]
    members = {"kelf-0.json": json.dumps({"target": target, "graphs": graphs}).encode()}
    for number, core in enumerate(cores):
        members |= core.members(f"sg0{number}")
    return members


def pack(members):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as files:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            files.addfile(member, io.BytesIO(data))
    payload = gzip.compress(archive.getvalue(), 1, mtime=0) + bytes(100)
    return (struct.pack("<3Q", 2, 1024, len(payload)).ljust(204, b"\0") + ID).ljust(1024, b"\0") + payload


def neff(*cores, target="cayman"):
    return pack(members_of(*cores, target=target))


def doubling():
    """y = x + x, on 128 rows of 64."""
    core = Core()
    core.tensor("x", "input", (128, 64))
    core.tensor("y", "output", (128, 64))
    core.load("x", sbuf(0))
    x, y = (pattern(3, sbuf(byte), (1, 64)) for byte in (0, 256))
    core.add("dve", 0x41, {12: F32 << 4 | F32, 13: F32, 14: ADD, 15: 128, 16: x, 32: x, 48: y})
    core.code["pool"].append(slot(0xA4, wait=core.store("y", sbuf(256))))
    return core


def message(*fields):
    """A protobuf message, from pairs of a tag and a number or bytes."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    def field(tag, value):
        return (
            varint(tag << 3) + varint(value)
            if isinstance(value, int)
            else varint(tag << 3 | 2) + varint(len(value)) + value
        )

    return b"".join(field(*each) for each in fields)


def ntff(code, times, counts, packets, total_ns, version=6, neff_id=ID):
    """The trace of one core. The runtime's own instructions lie before and after each engine's `code`.

    `times` has a start and an end for each instruction of each engine. `counts` are a time, a semaphore and its value,
    and `packets` a start, an end and bytes, for each of the 16 DMA engines alike.
    """
    origin_ps, base, raw = 5_000_000, 0x4000, b""

    def record(a, b, ns):
        return struct.pack("<IIQ", a, b, origin_ps + round(1000 * ns))

    def placed(data):
        nonlocal raw
        raw += data
        return len(raw) - len(data), len(data)

    core, edges = [(1, b"sg00"), (3, 4), (14, 1000 * total_ns)], b""
    for number, engine in enumerate(ENGINES):
        loaded = b"".join([slot(0xA2)] * 2 + code[engine] + [slot(0xA2)])
        where = [(3, loaded)] if version < 6 else zip((7, 8), placed(loaded), strict=True)
        core.append((4, message((1, number), (2, 64 * base), *where)))
        patches = (message((1, 64 * first), (2, count)) for first, count in ((0, 2), (2 + len(code[engine]), 1)))
        core.append((5, message((1, number), *((2, patch) for patch in patches))))
        # An earlier run has left its records.
        for shift in (-4000, 0):
            for position, (start, end) in enumerate([(-900, -800), (-700, -600), *times[engine]]):
                kind = 4 * (number + 1) << 24 | base + position
                edges += record(kind, 0, start + shift) + record(kind + (1 << 24), 0, end + shift)
    clock = message((2, 1), (3, 1))
    core.append((10, message(*((tag, clock) for tag in range(1, 9)))))

    semaphores = b"".join(record(0x100 | semaphore, value, time) for time, semaphore, value in counts)
    dma = b"".join(
        record(engine << 24, 1, start) + record(engine << 24 | size, 5, end)
        for start, end, size in packets
        for engine in range(16)
    )
    traces = [
        message((1, kind), (3, block), *zip((5, 6), placed(data), strict=True), (7, 4))
        for kind, block, data in ((0, 0, edges), (1, 0, semaphores), (4, 1, dma))
    ]
    if version < 6:
        core, traces = core + [(6, trace) for trace in traces], []
    node = message((4, message((1, message(*core)))))
    root = message((1, b"file.neff"), (2, neff_id), (4, node), (5, 2), *((16, trace) for trace in traces))
    return struct.pack("<BQ", version, len(root)).ljust(128, b"\0") + root + raw


def trace_of_doubling(**options):
    """Times that a device might give `doubling`, whose transfers the runtime has made into register writes."""
    program = doubling().code
    code = {engine: [slot(0xB1), *slots[2:]] for engine, slots in program.items()}
    code["sp"][1:] = slot(0xA5, {16: word(0x2038)}), slot(0xA5, {16: word(0x2038)}, wait=(6, 1))
    times = {engine: [(100, 140)] for engine in ENGINES}
    times["sp"] = [(0, 20), (70, 150), (2640, 2700)]
    times["dve"].append((2400, 2620))
    times["pool"].append((4530, 4550))
    counts = [(2300, 8, 1), (2380, 8, 16), (2630, 6, 1), (4500, 9, 16)]
    return ntff(code, times, counts, [(1900, 2000, 2048), (3900, 4000, 2048)], total_ns=19550, **options)
