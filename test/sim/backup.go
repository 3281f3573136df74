package sim

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/test/fault"
)

// The tool is a program, and cannot run in virtual time. These send the commands that it sends,
// so they test the nodes' side of a backup, and not the tool's.

// backupTimeout is one that some faults outlast.
const backupTimeout = 3 * time.Second

func (s *simulation) connect(node *fault.Node) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: node.Addr, Dialer: s.Dialer(), PoolSize: 1, MaxRetries: -1, DialerRetries: 1, DialTimeout: backupTimeout, ReadTimeout: backupTimeout})
}

// Backup reads from the first follower that can give one, or failing that from any node.
func (s *simulation) Backup(file string) (failures error) {
	for _, role := range []string{"raft_role:follower", "raft_role:leader"} {
		for _, node := range s.nodes {
			content, err := s.download(node, role)
			if err == nil {
				return os.WriteFile(file, content, 0o600)
			}
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (s *simulation) download(node *fault.Node, role string) (content []byte, _ error) {
	ctx, client := context.Background(), s.connect(node)
	defer client.Close()
	conn := client.Conn()
	defer conn.Close()
	if info, err := conn.Info(ctx, "raft").Result(); !strings.Contains(info, role) {
		return nil, errors.Join(errors.New(node.ID+" does not have "+role), err)
	}
	if err := conn.Do(ctx, "RAFT.BACKUP", "BEGIN").Err(); err != nil {
		return nil, err
	}
	for {
		piece, err := conn.Do(ctx, "RAFT.BACKUP", "NEXT").Text()
		if err != nil || piece == "" {
			return content, err
		}
		content = append(content, piece...)
	}
}

func (s *simulation) Restore(file string) (*fault.Node, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	steps, err := restoreSteps(rand.Text(), bytes.NewReader(content))
	client := s.connect(s.target())
	defer client.Close()
	for _, step := range steps {
		if err == nil {
			err = client.Do(context.Background(), slices.Concat([]any{"RAFT.RESTORE"}, step)...).Err()
		}
	}
	return s.target(), err
}

// restoreSteps checks a backup, and returns the arguments of each RAFT.RESTORE that loads it.
func restoreSteps(name string, file io.Reader) ([][]any, error) {
	steps := [][]any{{"BEGIN", name, "REPLACE"}}
	err := backup.Read(file, func(backup.Header) {}, func(chunk []byte) error {
		steps = append(steps, []any{"STAGE", name, len(steps) - 1, slices.Clone(chunk)})
		return nil
	})
	return append(steps, []any{"COMMIT", name, len(steps) - 1}, []any{"END", name}), err
}
