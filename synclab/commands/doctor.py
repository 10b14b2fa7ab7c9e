"""`synclab doctor`"""

import shlex
from textwrap import indent

from acceptance.engine.criteria import CRITERIA
from acceptance.engine.running import Subject
from acceptance.setup.doctor import diagnose
from simulator.core.errors import UserError
from simulator.target import load_target, reference_target
from synclab.commands import flags
from synclab.commands.console import finish
from synclab.render.folder import Conclusion


def command(target: flags.Target = None, stack: flags.Stack = None, as_json: flags.Json = False) -> None:
    """Try each connection and mapping of a target file, and say which criteria can be judged."""
    if stack is flags.StackName.virtual:
        raise UserError("--stack virtual has no connections to try")
    checks = diagnose(load_target(target) if target else reference_target(), stack)
    outlook, wrong = checks.outlook(), sum(check.state == "wrong" for check in checks.found)
    width = max(len(check.setting) for check in checks.found)
    lines = [
        f"{check.state.replace('wrong', 'WRONG'):8} {check.setting:{width}}  {indent(check.detail, ' ' * 11).strip()}"
        for check in checks.found
    ]
    lines.append("")
    for each in outlook:
        state = "can be judged" if each.judged else f"needs {', '.join(each.needs)}"
        lines.append(f"{each.id}  {CRITERIA[each.id].title:43}{state}")
    judged = sum(each.judged for each in outlook)
    lines += [
        "",
        f"Settings that are wrong: {wrong}. Criteria that can be judged: {judged} of {len(outlook)}.",
    ]
    if not wrong:
        lines.append(f"Next: {shlex.join(['synclab', 'signoff', *Subject(stack, target).flags()])}")
    result = {"target": checks.target.name, "checks": checks.found, "criteria": outlook}
    finish(Conclusion("fail" if wrong else "pass", result, "\n".join(lines)), as_json)
