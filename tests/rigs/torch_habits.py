"""Things that jobs do beside training. Each must print the same, and end the same, with the probe.

python torch_habits.py FOLDER [NAME...]
"""

import copy
import io
import os
import pickle
import random
import signal
import sys
import threading
import time
import warnings

import cloudpickle
import torch
import torch.distributed as dist
import torch_cases
from torch import nn
from torch.utils.data import DataLoader

HABITS = {}


def habit(function):
    HABITS[function.__name__] = function
    return function


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1))

    def forward(self, x):
        return self.layers(x)


class Descent(torch.optim.SGD):
    def step(self, closure=None):
        return super().step(closure)


def trained(model=None):
    model = Net() if model is None else model
    optimizer = Descent(model.parameters(), lr=0.1)
    for x in DataLoader(torch.randn(6, 4), 2):
        model(x).sum().backward()
        optimizer.step()
    return model, optimizer


def models():
    """Of the script's class and of torch's, and again while the probe looks at every module."""
    both = [trained()[0], trained(nn.Sequential(nn.Linear(4, 1)))[0]]
    yield from both
    iter(DataLoader([0]))
    yield from both


def show(model):
    print(model(torch.ones(2, 4)).tolist())


@habit
def copies():
    for model in models():
        torch.save(model, saved := io.BytesIO())
        show(torch.load(io.BytesIO(saved.getvalue()), weights_only=False))
        show(pickle.loads(pickle.dumps(model)))
        show(copy.deepcopy(model))
        print(sorted(vars(model)), b"swarmscope" in saved.getvalue())
    print(pickle.loads(pickle.dumps([torch.save, torch.autograd.backward]))[0] is torch.save)


@habit
def classes_by_value():
    """The process that loads them may have no probe."""
    content = cloudpickle.dumps(trained())
    sys.modules.update({name: None for name in sys.modules if name.startswith("swarmscope")})
    model, optimizer = pickle.loads(content)
    optimizer.step()
    show(model)


def scripted_backward(x):
    torch.autograd.backward([(x * x).sum()])


@habit
def graphs():
    x = torch.ones(2, 4)
    for model in models():
        print(torch.jit.script(model).code, torch.jit.trace(model, x).code)
        print(torch.fx.symbolic_trace(model).code)
    for strict in (False, True):
        print(torch.export.export(trained()[0], (x,), strict=strict))
    torch.jit.script(scripted_backward)(x.requires_grad_())
    print(x.grad)


@habit
def random_numbers():
    random.seed(0)
    trained()
    print(random.random(), torch.rand(1).item())


@habit
def warning():
    class Loud(Net):
        def forward(self, x):
            for level in (1, 2):
                warnings.warn("from forward", stacklevel=level)
            return super().forward(x)

    trained(Loud())
    torch.optim.lr_scheduler.StepLR(Descent(Net().parameters(), lr=0.1), 1).step()


@habit
def error_in_forward():
    trained()[0](torch.ones(3))


@habit
def error_in_backward():
    trained()[0](torch.ones(2, 4)).backward()


@habit
def error_in_optimizer():
    trained()[1].step(closure=lambda: 1 / 0)


@habit
def error_in_loader():
    trained()
    next(iter(DataLoader([0], collate_fn=lambda _: 1 / 0)))


@habit
def error_in_worker():
    trained()
    next(iter(DataLoader([0], collate_fn=lambda _: 1 / 0, num_workers=1)))


@habit
def error_in_save():
    torch.save(trained()[0], "/no/such/folder")


@habit
def exit_status():
    trained()
    sys.exit(3)


def signalled(number):
    trained()
    os.kill(os.getpid(), number)
    time.sleep(600)


@habit
def terminated():
    signalled(signal.SIGTERM)


@habit
def own_handler():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(4))
    signalled(signal.SIGTERM)


@habit
def handler_in_a_child():
    trained()
    print(signal.signal(signal.SIGTERM, lambda *_: os._exit(5)))
    if (child := os.fork()) == 0:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(600)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


@habit
def handler_that_raises():
    """The signal arrives within the probe's own code, where its own errors are caught."""

    class Interrupting(Net):
        def named_modules(self, *args, **kwargs):
            signal.raise_signal(signal.SIGALRM)
            return super().named_modules(*args, **kwargs)

        def forward(self, x):
            signal.raise_signal(signal.SIGALRM)

    def time_out(*_):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        raise TimeoutError

    trained()
    iter(DataLoader([0]))
    signal.signal(signal.SIGALRM, time_out)
    try:
        Interrupting()(None)
    except TimeoutError:
        print("timed out")


@habit
def joins_all_threads():
    trained()
    print([thread.name for thread in threading.enumerate()])


@habit
def own_process_group():
    class Finished(dist.Work):
        def wait(self, timeout=None):
            return True

    class Group(dist.ProcessGroup):
        def allreduce(self, *_):
            return Finished()

    trained()
    group = Group(0, 1)
    print(group.allreduce([torch.ones(1)]).wait())
    try:
        group.barrier()
    except RuntimeError as error:
        print(type(error))


@habit
def cost_by_size():
    """A larger model must not make for more calls within the probe."""

    def calls_in_a_step(layers):
        model, calls = Net(), []
        model.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(layers)])
        model.forward = lambda x: sum(layer(x) for layer in model.layers)
        optimizer = trained(model)[1]
        for profile in (None, None, lambda frame, *_: calls.append(frame.f_code.co_filename)):
            sys.setprofile(profile)
            model(torch.ones(4)).sum().backward()
            optimizer.step()
        sys.setprofile(None)
        # What the other files do after a step depends on the time.
        in_each_step = ("hooks.py", "models.py", "timing.py", "tracker.py")
        return sum("swarmscope_probe" in path and path.endswith(in_each_step) for path in calls)

    print(calls_in_a_step(200) - calls_in_a_step(20))


@habit
def only_predicts():
    with torch.no_grad():
        for x in DataLoader(torch.randn(6, 4), 2):
            torch.save(Net()(x), io.BytesIO())
    print(Descent(Net().parameters(), lr=0.1).defaults["lr"])


if __name__ == "__main__":
    torch_cases.run(HABITS)
