package throttle

func (c *Call) credential() string {
	if h := c.Request.Header; len(h) > 0 {
		for _, name := range [...]string{"Authorization", "X-Api-Key", "Api-Key"} {
			if values := h[name]; len(values) > 0 {
				return values[0]
			}
		}
	}
	return ""
}
