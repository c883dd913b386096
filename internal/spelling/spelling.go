// Package spelling suggests the word that a user meant.
package spelling

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that is the fewest edits from typed, or ""
// if none is known.
func Nearest(typed string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	typed = strings.ToLower(typed)
	return slices.MinFunc(known, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(typed, a), levenshtein.ComputeDistance(typed, b))
	})
}
