package syscall

// Drive, once set, stands between the program and the calls below.
var Drive interface {
	Write(fd int, p []byte, offset int64, write func([]byte) (int, error)) (int, error)
	Truncate(fd int, truncate func() error) error
	Sync(fd int, sync func() error) error
}

func write(fd int, p []byte) (int, error) {
	if Drive == nil {
		return real_write(fd, p)
	}
	return Drive.Write(fd, p, -1, func(p []byte) (int, error) { return real_write(fd, p) })
}

func pwrite(fd int, p []byte, offset int64) (int, error) {
	if Drive == nil {
		return real_pwrite(fd, p, offset)
	}
	return Drive.Write(fd, p, offset, func(p []byte) (int, error) { return real_pwrite(fd, p, offset) })
}

func Ftruncate(fd int, length int64) error {
	if Drive == nil {
		return real_Ftruncate(fd, length)
	}
	return Drive.Truncate(fd, func() error { return real_Ftruncate(fd, length) })
}

func Fsync(fd int) error {
	if Drive == nil {
		return real_Fsync(fd)
	}
	return Drive.Sync(fd, func() error { return real_Fsync(fd) })
}

func Fdatasync(fd int) error {
	if Drive == nil {
		return real_Fdatasync(fd)
	}
	return Drive.Sync(fd, func() error { return real_Fdatasync(fd) })
}
