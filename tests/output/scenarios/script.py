"""Writes down each client's calls for `output-script`, and cuts arrays into parts."""

import itertools
import json

import numpy as np

GHOST = 2**64 - 1
TYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]


def element(dtype):
    dtype = np.dtype(dtype)
    return f"{dtype.kind.upper()}{8 * dtype.itemsize}"


def value(x):
    if isinstance(x, str):
        return {"Text": x}
    return {"Numbers": [element(x.dtype), list(x.tobytes())]}


def random_array(rng, dtype, shape):
    values = rng.integers(1, 100, shape) + 1j * rng.integers(1, 100, shape)
    return np.asarray(values if np.dtype(dtype).kind == "c" else values.real, dtype)


class Part:
    """One rank's part: `blocks` of (start, count), or `indices` as (axis, list)."""

    def __init__(self, shape, blocks=(), indices=None, ghosts=None, order="C"):
        self.shape, self.blocks, self.indices = tuple(shape), list(blocks), indices
        self.ghosts = ghosts or [(0, 0)] * len(shape)
        self.order = order

    def layout(self):
        part = {"Blocks": [{"start": s, "count": c} for s, c in self.blocks]}
        if self.indices:
            part = {"Indices": {"axis": self.indices[0], "list": self.indices[1]}}
        order = {"C": "C", "F": "Fortran"}[self.order]
        return {
            "shape": self.shape,
            "order": order,
            "part": part,
            "ghosts": self.ghosts,
        }

    def selections(self):
        for start, count in self.blocks:
            yield (*(slice(s, s + c) for s, c in zip(start, count)), ...)
        if self.indices:
            axis, held = self.indices
            yield (slice(None),) * axis + ([i for i in held if i != GHOST],)

    def cut(self, whole, ghost_byte=0xEE):
        """The part of `whole` as it lies in memory."""
        ghost = np.frombuffer(bytes([ghost_byte]) * whole.itemsize, whole.dtype)[0]
        memory = []
        for selection in self.selections():
            local = whole[selection]
            if self.indices:
                axis, held = self.indices
                for position in (p for p, i in enumerate(held) if i == GHOST):
                    local = np.insert(local, position, ghost, axis)
            shape = [n + a + b for n, (a, b) in zip(local.shape, self.ghosts)]
            inner = [slice(a, a + n) for n, (a, _) in zip(local.shape, self.ghosts)]
            padded = np.full(shape, ghost)
            padded[tuple(inner)] = local
            memory.append(padded.tobytes(self.order))
        return b"".join(memory)


def rows(shape, ranks, axis=0, **more):
    """Even slabs along one axis."""
    edges = [shape[axis] * rank // ranks for rank in range(ranks + 1)]
    parts = []
    for first, end in itertools.pairwise(edges):
        start, count = [0] * len(shape), list(shape)
        start[axis], count[axis] = first, end - first
        parts.append(Part(shape, [(start, count)], **more))
    return parts


def random_parts(rng, shape, ranks, gaps):
    """Blocks or index lists, with ghosts, empty blocks and ranks that have nothing."""
    more = {"order": rng.choice(["C", "F"])}
    if rng.random() < 0.5:
        more["ghosts"] = rng.integers(0, 3, (len(shape), 2)).tolist()
    owners = ranks + gaps
    if rng.random() < 0.3:
        axis = int(rng.integers(len(shape)))
        lists = [[] for _ in range(owners)]
        for index in rng.permutation(shape[axis]).tolist() + [GHOST] * 3:
            held = lists[rng.integers(owners)]
            held.insert(rng.integers(len(held) + 1) if index == GHOST else 0, index)
        return [Part(shape, indices=(axis, held), **more) for held in lists[:ranks]]
    blocks = [([0] * len(shape), list(shape))]
    for _ in range(rng.integers(0, 9)):
        start, count = blocks.pop(rng.integers(len(blocks)))
        axis = rng.integers(len(shape))
        rest, cut = (start.copy(), count.copy()), int(rng.integers(count[axis] + 1))
        rest[0][axis] += cut
        rest[1][axis] -= cut
        count[axis] = cut
        blocks += [(start, count), rest]
    parts = [Part(shape, **more) for _ in range(owners)]
    for block in blocks:
        parts[rng.integers(owners)].blocks.append(block)
    return parts[:ranks]


def as_stored(whole, parts, fill):
    """`whole`, with `fill` wherever no part is."""
    stored = np.full_like(whole, fill)
    for selection in (s for part in parts for s in part.selections()):
        stored[selection] = whole[selection]
    return stored


class Script:
    def __init__(self, ranks):
        self.ranks = ranks
        self.lines = [[] for _ in range(ranks)]
        self.values = [bytearray() for _ in range(ranks)]
        self.parts = {}

    def save(self):
        for rank in range(self.ranks):
            with open(f"{rank}.json", "w") as lines, open(f"{rank}.bin", "wb") as data:
                lines.write(json.dumps(self.lines[rank]))
                data.write(self.values[rank])

    def call(self, call, refusal=None):
        """A call for all ranks, or a function that gives each rank's."""
        for rank, lines in enumerate(self.lines):
            own = call(rank) if callable(call) else call
            lines.extend([[own, refusal]] if own else [])

    def store(self, rank, data):
        start = len(self.values[rank])
        self.values[rank] += data
        return {"start": start, "end": start + len(data)}

    def open(self, path, existing="Refuse", compression=0, refusal=None, **more):
        attributes = [(k, value(v)) for k, v in more.get("attributes", {}).items()]
        call = {"path": path, "existing": existing, "compression": compression}
        call.update(attributes=attributes, time=more.get("time"))
        self.call({"Open": call}, refusal)

    def declare(self, name, dtype, parts, *options, refusal=None):
        if not refusal:
            self.parts[name] = parts
        call = {"name": name, "element": element(dtype), "options": options}
        self.call(lambda r: {"Declare": {**call, "layout": parts[r].layout()}}, refusal)

    def everywhere(self, shape, order="C"):
        return [Part(shape, [([0] * len(shape), shape)], order=order)] * self.ranks

    def local(self, name, rank, data):
        """`data` is the whole array, or a list of each rank's own."""
        part = self.parts[name][rank]
        own = data[rank].tobytes(part.order) if type(data) is list else part.cut(data)
        return self.store(rank, own)

    def write(self, name, step, data, mode="Copy", refusal=None):
        call = {"name": name, "step": step, "mode": mode}
        self.call(
            lambda r: {"Write": {**call, "values": self.local(name, r, data)}}, refusal
        )

    def constant(self, name, data):
        self.call(
            lambda r: {"Constant": {"name": name, "values": self.local(name, r, data)}}
        )

    def read(self, source, whole, parts, ghosts=0, refusal=None):
        def call(rank):
            values = self.store(rank, parts[rank].cut(whole, ghosts))
            call = {"source": source, "element": element(whole.dtype), "ghosts": ghosts}
            return {"Read": {**call, "layout": parts[rank].layout(), "values": values}}

        self.call(call, refusal)


def source(path, dataset=None, part="All"):
    return {"path": path, "dataset": dataset, "slice": part}
