// Package stored has what every store must do alike: how times are rounded, and how
// a rule without a name is recognised.
package stored
