package mirror

import (
	"context"

	"github.com/wb-local/wb-local/internal/store"
)

// Names lists the mirrored repositories, by their present names.
func (m *Mirror) Names(ctx context.Context) ([]string, error) {
	return store.Column[string](ctx, m.store, `SELECT DISTINCT full_name FROM wb.repositories WHERE full_name <> '' ORDER BY full_name`)
}
