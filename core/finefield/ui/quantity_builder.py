"""Widgets that build a quantity or a constraint, from menus or by typing, and give it a name.

The box alone holds the quantity. Menus only write into it, so that they have no choice of their own to fall back to.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from finefield.digits import beside, exact, shown, span
from finefield.errors import FinefieldError
from finefield.quantities import Constraint, Quantity, quote
from finefield.quantities.parsing import limit_signs
from finefield.report.ranking import ranked_quantities
from finefield.study import Study
from finefield.study.ranking import ranked_outputs
from finefield.ui import entry, state, widgets
from finefield.ui.quantity_menus import menus
from finefield.ui.widgets import md

_SIGNS = {"<=": "at most", ">=": "at least"}
_HELP = (
    "Choose one, or type your own, such as `max(T) - min(T)`, `max(norm(U))`, `integral(rho * T, part=fin)`, "
    "`percentile(T, 95)`, `share(T > 350)`, `argmax(T, x)`, `mean(T, time=end)` or `first_time(max(T) >= 350)`. "
    "Back-quotes hold inputs and outputs with spaces. Edit gives it a name, and has menus that spell these out."
)


def read(study: Study, text: str) -> Quantity:
    """`Quantity.of`, remembered."""
    if not text:
        raise FinefieldError("A quantity's box is empty. Type one, or choose one.")
    return state.memo(study, ("quantity", text), lambda: Quantity.of(text, study))


def unit_of(study: Study, text: str) -> str:
    """The quantity's unit; "" also if it cannot be read."""
    with suppress(FinefieldError):
        return read(study, text).unit
    return ""


def offered(study: Study) -> list[str]:
    """What a menu of quantities lists."""
    others = [f"{kind}({quote(name)})" for name in _fields(study) for kind in ("std", "integral")]
    return [*ranked_quantities(study), *others, *(quote(each.name) for each in study.inputs if not each.is_choice)]


def _fields(study: Study) -> list[str]:
    return ranked_outputs(study, (name for name in study.outputs if not study.is_scalar(name)))


def first_offered(study: Study, key: str) -> str:
    """What the box `key` holds until it is touched: the first offered there, even once names come before it."""
    options, first = offered(study), state.kept(f"{key}.first", "")
    if st.session_state[first] not in options:
        st.session_state[first] = options[0]
    return st.session_state[state.kept(first, "")]


def quantity_builder(study: Study, key: str, default: str | None = None, label: str = "Quantity") -> Quantity | None:
    """A quantity whose text is kept under `key`. If it cannot be read, this shows why and returns None."""
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", wrap=False):
        text = _choose(study, key, default, label)
    with widgets.guard():
        quantity = read(study, text)
        _describe(quantity)
        return quantity
    return None


def constraint_builder(
    study: Study, key: str, default: str | None = None, label: str = "Constraint"
) -> tuple[Constraint, ...]:
    """A quantity, a sign and a limit, or a whole constraint as typed. Empty while incomplete or wrong."""
    parts = constraint_parts(study, default or "")
    with widgets.guard():
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            text = _choose(study, f"{key}.quantity", parts["quantity"], label)
            if not (whole := bool(limit_signs(text))):
                sign_key = state.kept(f"{key}.sign", parts["sign"])
                sign = st.selectbox("Must be", list(_SIGNS), key=sign_key, format_func=_SIGNS.__getitem__, width=115)
                unit, name = unit_of(study, text), f"The limit of {label.lower()}"
                limit = entry.optional("Limit", f"{key}.limit", parts["limit"], unit, name=name, width=150)
        if not whole:
            quantity = read(study, text)
            if limit is None:
                _describe(quantity, "Enter a limit.")
                return ()
            text = f"{text} {sign} {exact(limit)}"
        limits = state.memo(study, ("constraint", text), lambda: Constraint.of(text, study))
        _describe(read(study, limits[0].quantity.text))
        return limits
    return ()


def constraint_parts(study: Study, text: str) -> dict[str, Any]:
    """What `constraint_builder` keeps under `<key>.quantity`, `<key>.sign` and `<key>.limit` for a constraint."""
    try:
        first, *others = Constraint.of(text, study)
    except FinefieldError:
        first = None
    if first is None or others:
        return {"quantity": text, "sign": "<=", "limit": None}
    return {"quantity": first.quantity.text, "sign": "<=" if first.upper else ">=", "limit": first.limit}


def _describe(quantity: Quantity, request: str = "") -> None:
    """One line that is always there, so that filling a box does not move the buttons below it."""
    words = [request, f"{quantity.text} is {quantity.expression}." * (quantity.expression != quantity.text)]
    for level in quantity.study.levels[::-1]:
        every = state.memo(quantity, ("runs", level.name), partial(quantity.from_runs, level))
        if len(values := every[np.isfinite(every)]):
            low, high, unit = values.min(), values.max(), quantity.unit
            varies = beside(high - low, high)
            found = f"go from {span(low, high, unit, 4)}" if varies else f"all give {shown(low, unit)}"
            words.append(f"The {level.name} runs {found}.")
            words.append(f"It has no value in {len(every) - len(values)} of them." * (len(values) < len(every)))
            break
    else:
        words.append("It has no value in any run." * any(map(quantity.study.levels_with, quantity.outputs)))
    st.caption(md(" ".join(words)))
    widgets.say_if_coarse(quantity.study, quantity.outputs)


def _choose(study: Study, key: str, default: str | None, label: str) -> str:
    options, session = offered(study), st.session_state
    if f"{key}.built" in session:
        session[key] = session.pop(f"{key}.built")
    text = entry.text_box(md(label), state.kept(key, default or first_offered(study, key)), help=_HELP).strip()
    menu = f"{key}.menu"
    st.menu_button("Choose", options, key=menu, format_func=md, on_click=lambda: session.update({key: session[menu]}))
    with st.popover("Edit"):
        _naming(study, key, text)
        if fields := _fields(study):
            with widgets.guard():
                _menus(study, fields, key)
    return text


def _naming(study: Study, key: str, text: str) -> None:
    def define(name: str, expression: str | None, then: str) -> None:
        state.update(lambda project: project.defining({name: expression}))
        st.session_state[key] = then

    def name_it() -> None:
        name = " ".join(st.session_state[f"{key}.name"].split())
        if name in study.quantities:
            raise FinefieldError(f"A quantity is already called '{name}'. To redefine it, choose it and open Edit.")
        define(name, st.session_state[key].strip(), name)

    if (meaning := study.quantities.get(text)) is None:
        with st.form(f"{key}.naming", clear_on_submit=True, border=False):
            st.text_input("Name", key=f"{key}.name", placeholder="To offer it on every page")
            st.form_submit_button("Name it", on_click=name_it)
        return
    # A box that is out of sight may send back its old text, so each definition has a box of its own.
    box = f"{key}.meaning.{hash((text, meaning))}"
    with st.form(f"{box}.form", border=False):
        st.text_input(md(f"{text} is"), meaning, key=box, width=420)
        with st.container(horizontal=True):
            st.form_submit_button("Redefine it", on_click=lambda: define(text, st.session_state[box].strip(), text))
            st.form_submit_button("Remove the name", on_click=define, args=(text, None, meaning))


def _menus(study: Study, fields: list[str], key: str) -> None:
    st.caption("Or build one from a field:")
    built = menus(study, fields, key)
    # Not a callback: the click may also commit a box, and a callback would bring the text from before that.
    if st.button(f"Use {md(built)}", key=f"{key}.use"):
        st.session_state[f"{key}.built"] = built
        st.rerun()
