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
    prompt = plain + write + read
    if not tariff.long_above or prompt <= tariff.long_above:
        return prompt_cost + output_cost
    input_percent, output_percent = tariff.long_input_percent, tariff.long_output_percent
    if 0 < tariff.longest_above < prompt:
        input_percent, output_percent = tariff.longest_input_percent, tariff.longest_output_percent
    elif 0 < tariff.longer_above < prompt:
        input_percent, output_percent = tariff.longer_input_percent, tariff.longer_output_percent
    return prompt_cost // 100 * input_percent + output_cost // 100 * output_percent
