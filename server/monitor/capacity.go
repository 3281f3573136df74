package monitor

import (
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
)

// capacity is what the node can run out of. Disk is nil if it is not known.
type capacity struct {
	Keys    gauge  `json:"keys"`
	Locks   gauge  `json:"locks"`
	Process gauge  `json:"process"`
	Disk    *gauge `json:"disk"`
}

type gauge struct {
	UsedBytes int64 `json:"usedBytes"`
	// LimitBytes is 0 for no limit.
	LimitBytes int64 `json:"limitBytes"`
	// IsFull means that commands are being refused, or that the disk has less than its reserve.
	IsFull bool `json:"isFull"`
}

func (m *monitor) capacity() capacity {
	figures := m.Node.Figures()
	c := capacity{
		Keys:    gauge{UsedBytes: figures.KeyBytes, LimitBytes: figures.MaxMemory, IsFull: figures.IsOutOfMemory()},
		Locks:   gauge{UsedBytes: figures.LockBytes, LimitBytes: figures.MaxLockBytes, IsFull: limits.IsPastMaxMemory(figures.LockBytes, figures.MaxLockBytes)},
		Process: gauge{UsedBytes: process.ResidentBytes(), LimitBytes: int64(m.Memory)},
	}
	if space, err := m.Node.DiskSpace(); err == nil {
		c.Disk = &gauge{space.TotalBytes - space.FreeBytes, space.TotalBytes, space.FreeBytes < limits.DiskReserve(figures.KeyBytes)}
	}
	return c
}
