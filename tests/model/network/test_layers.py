"""The layers that embed a token and give it its context."""

import torch

from partialab.model.network.embedding import Projection
from partialab.model.network.layers import BiLSTM, nearby_tokens
from partialab.model.settings import Settings


def test_nearby_tokens_are_the_neighbours_and_decaying_means_even_across_blocks():
    values = torch.randn(1, 300, 2, generator=torch.Generator().manual_seed(0))
    found = nearby_tokens(values, torch.tensor([270]))[0].view(300, 4, 2)
    fading = torch.exp(-torch.arange(1, 17) / 4)
    for at in (250, 256, 260):
        left, right = values[0, at - 16 : at].flip(0), values[0, at + 1 : min(at + 17, 270)]
        total = (fading.sum() + fading[: len(right)].sum()) / 2
        expected = [left[0], right[0], fading @ left / total, fading[: len(right)] @ right / total]
        torch.testing.assert_close(found[at], torch.stack(expected))


def test_the_bilstm_of_a_padded_batch_is_torchs_bidirectional_lstm_of_each_sentence():
    torch.manual_seed(0)
    lstm, reference = BiLSTM(5, 8), torch.nn.LSTM(5, 4, bidirectional=True)
    backward = {f"{name}_reverse": value for name, value in lstm.behind.state_dict().items()}
    reference.load_state_dict({**lstm.ahead.state_dict(), **backward})
    inputs, lengths = torch.randn(3, 6, 5), torch.tensor([6, 1, 4])
    for states, rows, length in zip(lstm(inputs, lengths), inputs, lengths, strict=True):
        torch.testing.assert_close(states[:length], reference(rows[:length])[0])


def test_training_projects_the_tokens_that_it_keeps_and_zeroes_the_rest():
    torch.manual_seed(0)
    projection = Projection(20, Settings(width=8, token_dropout=0.5))
    features, lengths = torch.randn(2, 40, 20), torch.tensor([40, 25])
    found, whole = projection(features, lengths), projection.eval()(features, lengths)
    kept = found.any(dim=2)
    assert 20 < kept.sum() < 45
    assert not kept[1, 25:].any()
    torch.testing.assert_close(found[kept], whole[kept])
