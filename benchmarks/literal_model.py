"""Equations 1 to 9 of Hosoya (2024) as printed, with the full E x H memory matrix and autograd.

The tests hold the PyTorch module and the fused kernel to this, and the speed benchmark times it.
"""

import numpy as np
import torch


class LiteralModel:
    def __init__(self, state, config, dtype=torch.float32):
        names = [name for name in state if "." not in name]
        self.weights = {name: torch.tensor(state[name], dtype=dtype, requires_grad=True) for name in names}
        self.config, self.dtype = config, dtype
        self.adam = torch.optim.Adam(self.weights.values(), lr=config.learning_rate)

    def trial(self, M, x, x2, cue, answer, uniform, noise):
        """M is B x E x H, and x and x2 are B x E. Returns the rewards, the loss and the next M."""
        w, batch = self.weights, torch.arange(len(M))
        W, sigma = w["keys"], w["log_sigma"].exp()

        s = (x[:, None] @ M)[:, 0].softmax(-1) @ W  # 4
        s2 = (x2[:, None] @ M)[:, 0].softmax(-1) @ W
        moved = (w["relations"][cue] @ s[:, None, :, None])[..., 0]
        means = moved / moved.norm(dim=-1, keepdim=True)
        normal = torch.distributions.Normal(means, sigma, validate_args=False)
        log_likelihood = normal.log_prob(s2[:, None]).sum(-1)  # 1
        hidden = torch.sigmoid(s @ w["hidden_weight"].T + w["hidden_bias"])
        prior = ((w["output_weight"][cue] @ hidden[..., None])[..., 0] + w["output_bias"][cue]).softmax(
            -1
        )  # 2
        posterior = (log_likelihood + prior.log()).softmax(-1)
        a = torch.searchsorted(posterior.detach().cumsum(-1), uniform[:, None].contiguous(), right=True)  # 5
        a = a[:, 0].clamp(max=posterior.shape[1] - 1)
        r = (a == answer).to(self.dtype)

        s2_sampled = means[batch, a] + sigma * noise  # 6
        h, h2 = (s @ W.T).softmax(-1), (s2_sampled @ W.T).softmax(-1)
        recalled, recalled2 = (M @ h[..., None])[..., 0], (M @ h2[..., None])[..., 0]  # 3
        rate = self.config.write_rate * r[:, None]
        M = (
            M
            + (rate * (x - recalled))[..., None] @ h[:, None]
            + (rate * (x2 - recalled2))[..., None] @ h2[:, None]
        )  # 7

        loss = (r - posterior[batch, a]) ** 2 + self.config.prior_weight * (r - prior[batch, a]) ** 2  # 8, 9
        return r, loss.sum(), M

    def train_epoch(self, entities, memory, episodes):
        """Entities are B x N x E. Returns the rewards, the summed loss and the last memory matrix."""
        X, M, uniform, noise = (
            torch.tensor(array, dtype=self.dtype)
            for array in (entities, memory, episodes.uniform, episodes.noise)
        )
        facts, batch = torch.tensor(episodes.facts), torch.arange(len(X))
        rewards, summed_loss, n_trials = [], 0.0, facts.shape[1]
        for start in range(0, n_trials, self.config.window):
            M, window_loss = M.detach(), 0
            for t in range(start, min(start + self.config.window, n_trials)):
                i, j, cue, answer = facts[:, t].T
                r, loss, M = self.trial(M, X[batch, i], X[batch, j], cue, answer, uniform[:, t], noise[:, t])
                rewards.append(r.numpy())
                window_loss = window_loss + loss
            self.adam.zero_grad()
            window_loss.backward()
            self.adam.step()
            summed_loss += window_loss.item()
        return np.stack(rewards, axis=1), summed_loss, M.detach().numpy()
