"""Confinement by namespaces: the process gets a file system that holds only what it may see."""

import os
import shutil
from pathlib import Path

from autoresearch.sandbox.access import Access, AccessRules, accelerators, access_to, changes, parents, within
from autoresearch.sandbox.launch import Launch
from autoresearch.sandbox.policy import Policy

_LONGEST_TEMP = 70  # bytes: data loaders make sockets two levels below it, and a socket's path is limited to 107
_BIND = {Access.READ: "--ro-bind", Access.WRITE: "--bind"}


def wrap(launch: Launch, policy: Policy, allowed: AccessRules, program: str, input_root: Path) -> Launch:
    options = ["--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    argv = launch.argv
    if os.geteuid() == 0:
        options += ["--cap-add", "CAP_DAC_OVERRIDE"]  # in a container, the project often belongs to another user
        if setpriv := shutil.which("setpriv", path=os.defpath):  # see `drop_privileges` on the bounding set
            options += ["--cap-add", "CAP_SETPCAP"]
            argv = (setpriv, "--bounding-set=-all,+dac_override", "--inh-caps=-setpcap", "--", *argv)
    if not (policy.network or policy.trusted):
        options.append("--unshare-net")
    # LD_ variables are set only inside, or they could make bubblewrap itself load a library from the copy.
    loader = {name: value for name, value in launch.env.items() if name.startswith("LD_")}
    for name, value in loader.items():
        options += ["--setenv", name, value]
    if len(os.fsencode(policy.temp)) > _LONGEST_TEMP and not allowed.rules["/"]:
        options += ["--symlink", str(policy.temp), "/.tmp", "--setenv", "TMPDIR", "/.tmp"]
    options += _mounts(policy, allowed, os.path.realpath(input_root))
    return launch._replace(
        argv=(program, *options, "--chdir", launch.folder, "--", *argv),
        env={name: value for name, value in launch.env.items() if name not in loader},
    )


def _mounts(policy: Policy, allowed: AccessRules, input_root: str) -> list[str]:
    # The copy takes the project's place, so an editable install runs the edited code. What is granted of the real
    # project shows under `input_root`, where the copy's links lead.
    sources = {path: path for path in allowed.rules if not within(path, allowed.project)}
    sources[allowed.project] = allowed.copy
    for granted in map(str, (*policy.inputs, *policy.read, *policy.write)):
        if within(granted, str(policy.project)):
            real, shown = os.path.realpath(granted), input_root + granted.removeprefix(str(policy.project))
            sources |= {shown + path.removeprefix(real): path for path in allowed.rules if within(path, real)}
    rules = {place: allowed.rules[source] for place, source in sources.items()}
    moved = {place: rules[place] for place, source in sources.items() if place != source}
    mounted = changes(rules) | {
        place: access for place, access in moved.items() if access and not moved.keys() & parents(place)
    }
    if policy.trusted:
        # A mount point cannot be renamed. Any other folder above a protected path could be, and then be made anew.
        above = {parent for place in mounted for parent in parents(place)}
        mounted |= {parent: Access.WRITE for parent in above if access_to(parent, mounted) == Access.WRITE}

    options, masks = _root(policy, mounted["/"]), [] if mounted["/"] else ["/"]
    for place, access in sorted(mounted.items())[1:]:
        if access:
            device = access == Access.WRITE and within(place, "/dev")
            options += ["--dev-bind" if device else _BIND[access], sources.get(place, place), place]
        elif os.path.isdir(sources[place]):
            options += ["--tmpfs", place]
            masks.append(place)
        else:
            options += ["--ro-bind", os.devnull, place]  # a device on such a mount cannot be opened
    for link, target in allowed.links.items():
        if not access_to(link, mounted):
            options += ["--symlink", target, link]
    for place in masks:
        options += ["--remount-ro", place]
    return options


def _root(policy: Policy, access: Access) -> list[str]:
    if policy.trusted:
        return ["--dev-bind" if access == Access.WRITE else "--ro-bind", "/", "/", "--proc", "/proc"]
    options = [_BIND[access], "/", "/"] if access else ["--tmpfs", "/tmp"]
    options += ["--proc", "/proc", "--dev", "/dev"]
    for device in accelerators() if policy.accelerators else ():
        options += ["--dev-bind", device, device]
    return options
