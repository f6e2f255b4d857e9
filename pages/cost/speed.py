"""Speed for each user against throughput, and the price that follows from it."""

from dataclasses import replace

from inference.sizing.calibration import TOKEN_RANGE
from inference.sizing.cautions import cautions, unmeasured
from inference.sizing.deployment import MOST_USERS, Deployment, price_per_million
from inference.sizing.service import Service
from pages.cost.case import Chosen, example
from pages.cost.case_controls import framed
from pages.cost.figures import trade_off
from pages.cost.memory import does_not_fit
from pages.cost.options import PRICE
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Slide, Visit
from viz.hardware import speed
from viz.markup import el
from viz.numbers import decimal_bytes, digits, duration, plural

LEDE = (
    "All users share one reading of the weights. So more users make each token cheaper, while each"
    " of them waits a little longer."
)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${digits(amount, 3)}"


def show(visit: Visit, chosen: Chosen) -> Slide:
    service, plan, price = chosen.service, chosen.service.replica, visit.read(PRICE)
    users, step, token = service.plan.batch, plan.decode, service.token_time()
    top = max(16, 2 * service.replicas * plan.largest_batch, users).bit_length()
    counts = sorted({min(2**power, MOST_USERS) for power in range(top)} | {users})
    figure = trade_off([service.with_plan(batch=count) for count in counts], users)
    hourly, at_most = price * plan.n_devices, users / step.seconds
    cost = _cost(service, price)
    prompts = service.prompt_tokens_per_second, plan.busy_prefill.tokens_per_second
    rows = [
        ("Time per token", duration(token.seconds), duration(step.seconds)),
        ("First token", *(duration(x.seconds) for x in (service.first_token_time(), plan.prefill))),
        ("Tokens/s in total", speed(service.tokens_per_second), speed(at_most)),
        ("A million prompt tokens", *(dollars(price_per_million(x, hourly)) for x in prompts)),
        ("A million new tokens", cost, dollars(price_per_million(at_most, price * service.n_gpus))),
    ]
    table = figures_table(["", "expected", "bound"], rows, marked=len(rows) - 1)
    panel = w.panel(None, table, el("div.price", controls.field(PRICE, price)))
    chart = w.stack(
        w.chart(figure, "Speed per user against throughput, as the batch grows", "batch"),
        w.note("Expected, for each number of users; click one. Hollow points do not fit."),
    )
    low, high = (
        dollars(price_per_million(service.tokens_per_second, price * service.n_gpus) * share)
        for share in (seconds / token.seconds for seconds in token.spread(TOKEN_RANGE))
    )
    finding = w.say(
        f"For {plural(users, 'user')} we expect {speed(service.tokens_per_second)} tokens per"
        f" second. At {dollars(price)} per GPU and hour, a million cost about ",
        w.strong(cost, "generated"),
        f" ({low} to {high}).",
    )
    facts = {
        "read": decimal_bytes(plan.bytes_per_step),
        "bandwidth": f"{decimal_bytes(plan.device.bandwidth)}/s",
        "step": duration(step.seconds),
        "expected": duration(token.seconds),
        "per_user": speed(1 / step.seconds),
        "throughput": speed(service.tokens_per_second),
        "price": dollars(price),
        "cost": cost,
        "cost_alone": _cost(replace(service.with_plan(batch=1), replicas=1), price),
    }
    body = w.columns("1fr 385px", w.target("trade-off", chart), w.target("figures", panel))
    return Slide(
        LEDE,
        framed(visit, chosen, body, [*_experts(plan), *cautions(plan), *unmeasured(service)]),
        finding if plan.fits else does_not_fit(plan),
        [w.pill("70B for 32 users", example(sized="Llama-3.1-70B", batch=32, gpus=4))],
        facts,
    )


def _experts(plan: Deployment) -> list[str]:
    shape = plan.size.shape
    if not shape.n_experts:
        return []
    read = shape.experts_read(plan.group)
    return [f"A step reads about {read:.1f} of each layer's {shape.n_experts} experts."]


def _cost(service: Service, price: float) -> str:
    return dollars(price_per_million(service.tokens_per_second, price * service.n_gpus))
