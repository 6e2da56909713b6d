"""Questions put to an emulator: how accurate, how sensitive, how robust."""
