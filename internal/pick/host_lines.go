package pick

import "sync"

// HostLines has Lines for each host that is in use, so that no host's calls crowd
// out another's. The zero HostLines has none.
type HostLines struct {
	mu     sync.Mutex
	byHost map[string]*usedLines
}

type usedLines struct {
	Lines
	users int
}

// Open returns the host's Lines, which are kept until as many calls of Close.
func (h *HostLines) Open(host string) *Lines {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byHost == nil {
		h.byHost = map[string]*usedLines{}
	}
	if h.byHost[host] == nil {
		h.byHost[host] = new(usedLines)
	}
	used := h.byHost[host]
	used.users++
	return &used.Lines
}

// Close ends one Open.
func (h *HostLines) Close(host string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	used := h.byHost[host]
	used.users--
	if used.users == 0 {
		delete(h.byHost, host)
	}
}
