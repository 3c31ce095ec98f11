"""Clips as a user's own Dataset or stream."""

from torch.utils.data import IterableDataset


class Wrapper:
    def __init__(self, inner, convert=lambda item: item):
        self.inner, self.convert = inner, convert

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, index):
        return self.convert(self.inner[index])


class Stream(IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)
