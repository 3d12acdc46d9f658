// Package migrate decides which schema changes a database lacks, and applies
// them. The drivers supply the lock.
package migrate

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/wb-local/wb-local/driver"
)

// Plan is every history that one database holds: River's, ours and the
// application's. Their versions stand in one table, so that opening a current
// database costs a few reads and no write.
type Plan[Tx any] struct {
	river     driver.River[Tx]
	table     string
	histories []driver.Migrations
}

// New plans for a driver whose own steps are in files. qualify gives a table
// written "wb.name" its real name.
func New[Tx any](river driver.River[Tx], qualify func(string) string, files fs.FS, extra []driver.Migrations) (*Plan[Tx], error) {
	steps, err := driver.LoadSteps(files)
	if err != nil {
		return nil, err
	}
	for i, step := range steps {
		steps[i] = qualify(step)
	}
	riverSteps, err := fs.Glob(river.Driver.GetMigrationFS(riverdriver.MigrationLineMain), "migration/main/*.up.sql")
	if err != nil {
		return nil, fmt.Errorf("list River's migrations: %w", err)
	}
	histories := append([]driver.Migrations{
		{Name: "river", Steps: make([]string, len(riverSteps))}, // only counted: River applies its own
		{Name: "wb-local", Steps: steps},
	}, extra...)
	return &Plan[Tx]{river: river, table: qualify("wb.versions"), histories: histories}, nil
}

// RiverMigrator applies River's own steps.
func (p *Plan[Tx]) RiverMigrator() (*rivermigrate.Migrator[Tx], error) {
	return rivermigrate.New(p.river.Driver, &rivermigrate.Config{Schema: p.river.Schema, Logger: slog.New(slog.DiscardHandler)})
}

// Pending reports whether any step is missing. It only reads.
func (p *Plan[Tx]) Pending(ctx context.Context, db riverdriver.Executor) (bool, error) {
	versions, err := p.versions(ctx, db)
	if err != nil {
		return false, err
	}
	for i, history := range p.histories {
		if versions[i] < len(history.Steps) {
			return true, nil
		}
	}
	return false, nil
}

// Apply runs the missing steps in tx. River's must already be applied.
func (p *Plan[Tx]) Apply(ctx context.Context, tx Tx) error {
	db := p.river.Driver.UnwrapExecutor(tx)
	versions, err := p.versions(ctx, db)
	if err != nil {
		return err
	}
	if err := db.Exec(ctx, `CREATE TABLE IF NOT EXISTS `+p.table+` (name text PRIMARY KEY, version integer NOT NULL)`); err != nil {
		return fmt.Errorf("create the version table: %w", err)
	}
	for i, history := range p.histories {
		for n := versions[i]; n < len(history.Steps); n++ {
			if history.Steps[n] == "" {
				continue
			}
			if err := db.Exec(ctx, history.Steps[n]); err != nil {
				return fmt.Errorf("apply step %d of %s: %w", n+1, history.Name, err)
			}
		}
		err := db.Exec(ctx, `INSERT INTO `+p.table+` (name, version) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET version = excluded.version`, history.Name, len(history.Steps))
		if err != nil {
			return fmt.Errorf("record the version of %s: %w", history.Name, err)
		}
	}
	return nil
}

func (p *Plan[Tx]) versions(ctx context.Context, db riverdriver.Executor) ([]int, error) {
	versions := make([]int, len(p.histories))
	exists, err := db.TableExists(ctx, &riverdriver.TableExistsParams{Schema: p.river.Schema, Table: p.bareTable()})
	if err != nil || !exists {
		return versions, err
	}
	for i, history := range p.histories {
		err := db.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM `+p.table+` WHERE name = $1`, history.Name).Scan(&versions[i])
		if err != nil {
			return nil, fmt.Errorf("read the schema version: %w", err)
		}
		if versions[i] > len(history.Steps) {
			return nil, fmt.Errorf("%w (its %s schema is at version %d, and this release knows %d); upgrade to open it",
				driver.ErrNewerDatabase, history.Name, versions[i], len(history.Steps))
		}
	}
	return versions, nil
}

// bareTable is the version table's name without its schema.
func (p *Plan[Tx]) bareTable() string {
	return p.table[strings.LastIndexByte(p.table, '.')+1:]
}
