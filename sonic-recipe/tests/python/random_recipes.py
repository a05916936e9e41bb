"""Makes random well-typed recipes and events, and prints what the reference makes of them.

random_recipes.py REFERENCE_FOLDER FOLDER FIRST_SEED END_SEED RECIPES_PER_SEED

It writes the events of each seed to FOLDER, and prints a JSON line for each recipe. The model gives
its inputs back.
"""

import json
import math
import random
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa

sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
import reference  # noqa: E402

folder, rng = Path(sys.argv[2]), random.Random()
EVENTS = 6
KINEMATICS = ["pt", "eta", "phi", "mass"]


def number():
    odd = [math.nan, math.inf, 0.0, -0.0, 1.0, 2.0, -3.0, 0.5]
    return rng.choice(odd) if rng.random() < 0.15 else round(rng.uniform(-6, 40), 1)


def nullable(value):
    return None if rng.random() < 0.12 else value


def some(make):
    return [make() for _ in range(rng.choice([0, 1, 2, 3, 5]))]


def event():
    row = {
        "run": rng.randint(-2, 4),
        "big": rng.choice([0, 7, 2**63 + 5, 2**64 - 1]),
        "weight": nullable(number()),
        "flag": nullable(rng.random() < 0.5),
        "name": nullable(rng.choice(["a", "b", "µ"])),
        "MET_pt": number(),
        "MET_phi": number(),
        "hits": nullable(some(lambda: nullable(some(number)))),
        "Link": some(lambda: {"idx": nullable(rng.randint(-1, 4)), "v": number()}),
    }
    for name in ["Jet", "Muon"]:
        row[f"{name}_idx"] = indices = some(lambda: rng.randint(-1, 5))
        row[f"{name}_tag"] = [nullable(number()) for _ in indices]
        row |= {f"{name}_{field}": [number() for _ in indices] for field in KINEMATICS}
    return row


floats = pa.list_(pa.float64())
TYPES = {
    **{"run": pa.int32(), "big": pa.uint64(), "weight": pa.float64(), "flag": pa.bool_()},
    **{"name": pa.string(), "MET_pt": pa.float32(), "MET_phi": pa.float64()},
    "hits": pa.large_list(floats),
    "Link": pa.list_(pa.struct({"idx": pa.int8(), "v": pa.float32()})),
    **{f"{name}_{field}": floats for name in ["Jet", "Muon"] for field in [*KINEMATICS, "tag"]},
    **{f"{name}_idx": pa.list_(pa.int16()) for name in ["Jet", "Muon"]},
}

# For each type, the forms of its expressions. `<T>` is any expression of type T, and `<T v:U>` one
# that may use a new variable `$v` of type U. F, I and B are float, integer and boolean, T is text,
# J a jet, P any particle, K a link, and LF, LI, LJ and LP are lists. Libraries differ in the last
# bit of functions such as `exp`, so those give a type X of their own, which decides nothing.
LEAVES = {
    "F": "weight; MET.pt; MET_phi; 2.5; -1.0; 0.0; nan; pi; scale; columns['MET_pt']",
    "I": "run; 0; 1; 2; 3; count; len(Jet); len(Link)",
    "B": "flag; True; False; run > 0",
    "T": "name; 'a'; 'c'",
    "J": "Jet[0]; Jet[run]",
    "P": "Muon[0]; Jet[1]",
    "K": "Link[0]",
    "LF": "Jet.pt; Muon_eta; Jet_tag; Link.v; hits[0]; [1.5, weight]",
    "LI": "Muon.idx; Jet_idx; range(3); Link.idx; [2, 0, 2]",
    "LJ": "Jet",
    "LP": "Muon; Jet",
    "X": "weight",
}
FORMS = {
    "F": """
        <F> + <F>; <F> - <I>; <F> * <F>; <B> * <F>; <F> / <F>; <I> / <I>; <F> // <F>; <F> % <F>;
        -<F>; abs(<F>); sqrt(<F>); float(<I>); clip(<F>, <F>, <F>); delta_phi(<F>, <F>);
        min(<F>, <F>); max(<F>, <F>, <F>); min(<LF>); max(<LF>); float(sum(<LF>)); <LF>[<I>];
        <F> if <B> else <F>; float(<I> if <B> else <F>); fill_none(<F>, <F>); <P>.pt; <J>.tag;
        <P>['eta']; <K>.v; max(<LF>, key=lambda $v: <F v:F>); {0: 1.5, 2: -2.0, -1: nan}[<I>];
        {'a': 1.0, 'b': 2.0}[<T>]; [<F>, <F>][<I>]; (<F>, <P>)[0];
        min(<F>, <F>, key=lambda $v: -$v)""",
    "I": """
        <I> + <I>; <I> - <B>; <I> * <I>; <I> // <I>; <I> % <I>; -+<I>; abs(<I>); <I> & <I>;
        <I> | 4; <I> >> 1; (big + <I>) % 7; (big * <I>) % 5; (<I> << 62) % 9; <I> ** 2 % 11;
        (<I> ** 40) % 3; int(<F>) % 6; floor(<F>) % 4; ceil(<F>) % 5; len(<LF>); len(<LP>);
        sum(<LI>); sum(<B v:P> for $v in <LP>); argmax(<LF>); index(<J>); index(<K>); <P>.idx;
        <K>.idx; <LI>[<I>]; min(<LI>); max(<I>, <I>); clip(<I>, <I>, <I>); <I> if <B> else <I>;
        fill_none(<I>, <I>); {1: 3, 3: 0}[<I>]; {1: 3, 2: 0}[+<F>]; len(hits)""",
    "B": """
        <F> < <F>; <F> >= <I>; <I> == <I>; <F> != <F>; <I> <= <I> < <I>; <F> > <F> == <F>;
        <T> == <T>; <T> < <T>; <P> == <P>; <J> != <J>; not <B>; <B> and <B>; <B> or <B>;
        <B> and <B> or <B>; <B> & <B>; <F> is None; <P> is not None; <LF> is None; isnan(<F>);
        isfinite(<F>); <I> in <LI>; <I> not in [1, 3]; <T> in ('a', 'µ'); <P> in <LP>;
        <I> in {2: 0}; any(<B v:F> for $v in <LF>); all([<B v:P> for $v in <LP>]); any([<B>, <B>]);
        fill_none(<B>, <B>); <B> if <B> else <B>; big > <I>""",
    "T": """
        <T> if <B> else <T>; fill_none(<T>, 'z'); max(<T>, <T>); {1: 'a', 2: 'b'}[<I>]""",
    "J": """
        Jet[<I>]; <LJ>[<I>]; min(<LJ>, key=lambda $v: <F v:J>); max(<LJ>, key=lambda $v: <I v:J>);
        <J> if <B> else <J>; fill_none(<J>, <J>); Jet[<K>.idx]""",
    "P": """
        <J>; Muon[<I>]; <LP>[<I>]; <P> if <B> else <P>; max(<LP>, key=lambda $v: <F v:P>)""",
    "K": """
        Link[<I>]; min(Link, key=lambda $v: <F v:K>)""",
    "LF": """
        <LP>.pt; [<F v:P> for $v in <LP>]; [<F v:F> for $v in <LF> if <B v:F>];
        [<F v:J w:K> for $v in <LJ> for $w in Link if $w.idx == index($v)];
        [<F v:I w:J> for $v in <LI> for $w in <LJ> if <I w:J> == $v and <B v:I w:J>];
        [<F v:I w:P> for $v in <LI> for $w in <LP> if $w.pt > 3 and $v == $w.idx];
        [<F v:F w:P> for $v in <LF> for $w in <LP> if $w.tag == $v if <B w:P>];
        [$w.v for $v in <LJ> for $w in Link if Jet[$w.idx] == $v];
        [<F v:P w:P> for $v, $w in combinations(<LP>, 2)];
        [<F v:I w:F> for $v, $w in enumerate(<LF>)];
        [<F v:F w:I> for $v, $w in zip(<LF>[:run], <LI>[:run])];
        [$v * $w for $v, $w in zip(Jet_pt, Jet.eta)]; [$w for $v in hits for $w in $v];
        [<F>, <F>, <F>]; [<F>, *<LF>]; [*<LF>, *<LF>, <F>]; <LF>[<I>:]; <LF>[:<I>]; <LF>[-2:<I>];
        sorted(<LF>); sorted(<LF>, reverse=fill_none(<B>, True)); pad(<LF>, abs(<I>), <F>);
        pad(<LF>, 3, 0.0); <LF> if <B> else <LF>; fill_none(<LF>, <LF>); hits[<I>];
        [[<F>, <F>], <LF>][<I>]; pad([[$v, <F>] for $v in <LF>], 2, [<F>, 1.0])[<I>];
        [float(sum($v)) for $v in combinations(<LF>, 3)]""",
    "LI": """
        range(<I> % 7); range(<I> % 7, <I> % 7); range(<I> % 7, -3, -2); [<I v:I> for $v in <LI>];
        [index($v) for $v in <LJ>]; <LP>.idx; [<I>, <I>]; sorted(<LI>, key=lambda $v: <F v:I>);
        pad([<I>, *<LI>], 4); [len([$w for $w in <LP> if $w.idx == $v]) for $v in range(4)]""",
    "LJ": """
        [$v for $v in <LJ> if <B v:J>]; sorted(<LJ>, key=lambda $v: <F v:J>, reverse=True);
        <LJ>[1:]; [Jet[$v] for $v in <LI>]; [<J>, <J>]""",
    "LP": """
        <LJ>; [*<LP>, *Muon]; [$v for $v in <LP> if <B v:P>];
        sorted(<LP>, key=lambda $v: <I v:P>)""",
    "X": """
        exp(<F>); log(<F>); log10(<F>); log1p(<F>); sin(<F>); cos(<F>); tan(<F>); sinh(<F>);
        cosh(<F>); tanh(<F>); asinh(<F>); atan(<F>); atan2(<F>, <F>); hypot(<F>, <I>); <F> ** <F>;
        <F> ** 2; 2 ** -abs(<I> % 9); delta_r(<P>, <P>); mass(Jet[<I>], Muon[<I>]);
        <X> if <B> else <X>""",
}
LEAVES, FORMS = (
    {kind: [" ".join(form.split()) for form in forms.split(";")] for kind, forms in table.items()}
    for table in (LEAVES, FORMS)
)
PLACEHOLDER = re.compile(r"<([A-Z]{1,2})((?: [vw]:[A-Z])*)>")


def expression(kind, depth, names):
    """`names` has the type of each name that is in scope."""
    known = [name for name, own in names.items() if own == kind or (own, kind) == ("J", "P")]
    if known and rng.random() < (0.3 if depth else 0.7):
        return rng.choice(known)
    if depth == 0 or rng.random() < 0.1:
        fields = {"F": ".eta", "I": ".idx"}
        records = [name for name, own in names.items() if own in "JP" and kind in fields]
        if records and rng.random() < 0.6:
            return rng.choice(records) + fields[kind]
        return f"({rng.choice(LEAVES[kind])})"
    fresh = {letter: f"{letter}{depth}" for letter in "vw"}

    def fill(match):
        new = {fresh[own[0]]: own[2] for own in match[2].split()}
        return expression(match[1], depth - 1, names | new)

    form = rng.choice(FORMS[kind]).replace("$v", fresh["v"]).replace("$w", fresh["w"])
    return f"({PLACEHOLDER.sub(fill, form)})"


def recipe():
    """Most conditions and inputs get a value for None, or nearly every event would be bad."""

    def mended(kind, value, names):
        text = expression(kind, rng.randint(0, 2), names)
        return text if rng.random() < 0.15 else f"fill_none({text}, {value})"

    top, names = {"model": "echo.onnx", "allow_nan": rng.random() < 0.85}, {}
    lets = {}
    if rng.random() < 0.3:
        top["where"] = mended("B", True, names)
    if rng.random() < 0.6:
        whole, names["it"] = rng.choice([("Jet", "J"), ("Muon", "P"), ("Link", "K"), (None, "F")])
        top["each"] = f"it in {whole or expression('LF', 1, {})}"
        top["each"] += "".join(f" if {mended('B', True, names)}" for _ in range(rng.randint(0, 2)))
    for name in ["a", "b"][: rng.randint(0, 2)]:
        kind = rng.choice(["F", "I", "LF", "LJ", "P"])
        lets[name], names[name] = expression(kind, 2, names), kind
    rows = f"[[{mended('F', 1.0, names | {'u': 'P'})}, u.pt] for u in Muon]"
    inputs = {
        "x": f"[{mended('F', 0.5, names)}, {mended('I', 1, names)}, {mended('B', False, names)}]",
        "n": f"[fill_none(u, -1) for u in {mended('LI', [], names)}]",
        "rows": f"pad({rows}, 3{rng.choice(['', ', -1', ', [1, 2]'])})",
    }
    kinds = rng.sample(["F", "I", "B", "T", "LF", "LI", "X"], 2)
    names |= {"outputs.x[0]": "F", "outputs.n": "LI", "outputs.rows[2][:]": "LF"}
    results = {f"r{kind}": expression(kind, rng.randint(1, 4), names) for kind in kinds}
    results |= {name: f"outputs.{name}" for name in inputs}

    def table(items):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in items.items())

    tables = {"parameters": {"scale": 1.5, "count": 2}, "let": lets, "inputs": inputs}
    tables["results"] = results
    return table(top) + "".join(f"[{name}]\n{table(items)}" for name, items in tables.items())


TENSORS = [
    SimpleNamespace(name="x", type="tensor(double)", shape=["batch", 3]),
    SimpleNamespace(name="n", type="tensor(int32)", shape=["batch", "any"]),
    SimpleNamespace(name="rows", type="tensor(double)", shape=["batch", 3, 2]),
]
ECHO = SimpleNamespace(
    get_inputs=lambda: TENSORS,
    get_outputs=lambda: TENSORS,
    run=lambda _, feed: [feed[tensor.name] for tensor in TENSORS],
)


def plain(value):
    """JSON has no floats that are not finite."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def outcome(evaluator, row):
    try:
        return plain(evaluator.run(reference.Columns(list(row), row.__getitem__)))
    except reference.Bad:
        return "bad"
    except TypeError:
        # The reference has no rule for a loop that takes None apart.
        return "undefined"


for seed in range(int(sys.argv[3]), int(sys.argv[4])):
    rng.seed(seed)
    events = pa.Table.from_pylist([event() for _ in range(EVENTS)], pa.schema(TYPES))
    with pa.ipc.new_file(path := str(folder / f"{seed}.arrow"), events.schema) as file:
        file.write(events)
    rows = events.to_pylist()
    for _ in range(int(sys.argv[5])):
        (folder / "recipe.toml").write_text(text := recipe())
        evaluator = reference.Recipe(folder / "recipe.toml")
        evaluator.session = ECHO
        print(json.dumps([path, text, [outcome(evaluator, row) for row in rows]]))
