from collections.abc import Callable

version: str
has_cuda: bool

def available_isas() -> list[str]: ...
def active_isa() -> str: ...
def force_isa(name: str, /) -> None: ...
def advise_huge_pages(address: int, size: int, /) -> None: ...
def attach_torch(
    parallel_for: int,
    get_num_threads: int,
    borrow: Callable[[int, str], int],
    give_back: Callable[[int], object],
    cuda_state: Callable[[], tuple[int, bool]],
    /,
) -> None: ...

# The kernels. Each takes the arguments of its header in include/voxops, with DLPack capsules for
# views, integers for enumerations, and a struct's members one by one.
def __getattr__(name: str) -> Callable[..., None]: ...
