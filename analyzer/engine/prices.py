"""What a call costs."""

from analyzer.engine.primitives import inlined
from analyzer.engine.records import Tariff


@inlined
def price(tariff: Tariff, plain: int, write: int, write_1h: int, read: int, output: int) -> int:
    """`write` includes `write_1h`. Past a long-context threshold, the whole call costs more."""
    prompt_cost = (
        plain * tariff.input
        + (write - write_1h) * tariff.write
        + write_1h * tariff.write_1h
        + read * tariff.read
    )
    output_cost = output * tariff.output
    if tariff.long_above and plain + write + read > tariff.long_above:
        prompt_cost = prompt_cost // 100 * tariff.long_input_percent
        output_cost = output_cost // 100 * tariff.long_output_percent
    return prompt_cost + output_cost
