"""Least squares on float64 data that is already on a CUDA GPU. Needs PyTorch and 40 GB there."""

import torch
from harness import SEED, digits, row, timed

import fitline

SHAPES = [(50_000_000, 20), (10_000_000, 100), (1_000_000, 1000)]


def finished(work):
    def run():
        answer = work()
        torch.cuda.synchronize()
        return answer

    return timed(run)


def measure(count, width, offset):
    x = torch.randn(count, width, dtype=torch.float64, device="cuda") + offset
    truth = torch.linspace(1, 2, width, dtype=torch.float64, device="cuda")
    y = x @ truth + torch.randn_like(x[:, 0])
    work = f"{count:,} × {width:,}" + (f", means of {offset}" if offset else "")
    ours, product = finished(lambda: fitline.fit(x, y).coef), finished(lambda: x.T @ x)
    row(work, "PyTorch tensors", ours.seconds, "bare XᵀX", product.seconds, 1 / 3, "")
    if offset:
        return
    x = torch.cat([x, torch.ones_like(x[:, :1])], dim=1)
    try:
        peer = finished(lambda: torch.linalg.lstsq(x, y[:, None]).solution[:-1].cpu())
    except RuntimeError:
        print(f"| {work} | PyTorch tensors | | torch.linalg.lstsq | fails | | | |")
        return
    answers = digits(ours.answer, peer.answer)
    row(work, "PyTorch tensors", ours.seconds, "torch.linalg.lstsq", peer.seconds, 2, answers)


def main() -> None:
    torch.manual_seed(SEED)
    print(torch.cuda.get_device_name())
    for offset in (0, 1000):
        for count, width in SHAPES:
            measure(count, width, offset)
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
