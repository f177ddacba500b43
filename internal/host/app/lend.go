package app

// LendMemory leaves bytes of the budget to a child process until repay is called.
func (a *App) LendMemory(bytes int64) (repay func()) { return a.Lake.Account().Lend(bytes) }
