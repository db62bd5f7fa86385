"""They need PyTorch, and the program in ADVGAP_BIN."""

import torch
from torch import nn

import advgap


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches, self.norm, self.head = nn.Conv2d(3, 4, 4, 4), nn.BatchNorm1d(4), nn.Linear(4, 3)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.token = nn.Parameter(torch.randn(1, 1, 4))

    def forward(self, x):
        tokens = self.norm(self.patches((x - 0.5) / 0.25).flatten(2)).transpose(1, 2)
        tokens = torch.cat([self.token.expand(x.shape[0], -1, -1), tokens], 1)
        return self.head(self.attention(tokens, tokens, tokens)[0][:, 0])


def test_a_saved_module_loads_with_its_logits_and_gradients(tmp_path):
    torch.manual_seed(0)
    original, x = Attending().eval(), torch.rand(5, 3, 8, 8, requires_grad=True)
    advgap.save(original, tmp_path / "a.pt2", size=(3, 8, 8))
    loaded = advgap.load(tmp_path / "a.pt2")
    assert not loaded.training
    assert dict(loaded.named_parameters()).keys() == dict(original.named_parameters()).keys()
    original.load_state_dict(loaded.state_dict(), strict=True)
    torch.testing.assert_close(loaded(x), original(x))
    torch.testing.assert_close(*(torch.autograd.grad(m(x)[:, 0].sum(), x) for m in (loaded, original)))
    assert advgap.eval(loaded, data=(x.detach(), original(x).argmax(1)))["correct"] == 5


def test_torchscript_loads(tmp_path):
    original, x = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(12, 3)), torch.rand(5, 3, 2, 2)
    torch.jit.save(torch.jit.script(original), tmp_path / "a.pt")
    torch.testing.assert_close(advgap.load(tmp_path / "a.pt")(x), original.eval()(x))
