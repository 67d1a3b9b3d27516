package report

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// readerWait is how long a FIFO may be without a reader once there is a document for it.
const readerWait = 10 * time.Second

// jsonFile is the place that --out_json_file names. A regular file holds one whole document after
// every write. It is changed in place and under a lock, which keeps its owner and its links, works
// on a bind mount, and lets two sides share a directory. A stream gets one document after another.
type jsonFile struct {
	path string

	isStream bool
	stream   io.Writer // nil until the first document, unless it is stdout or stderr
	opened   *os.File  // the stream, if it is ours to close

	// The end of the file as extend left it, and where that starts.
	tail   string
	tailAt int64
}

// newJSONFile checks that path can be written, and leaves it as it is.
func newJSONFile(path string, standard ...io.Writer) (*jsonFile, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &jsonFile{path: path}, checkCreatable(filepath.Dir(path))
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir():
		return nil, unix.EISDIR
	}
	// Opening /dev/stdout anew would overwrite the table when that goes to a file.
	for _, w := range standard {
		if writesTo(w, info) {
			return &jsonFile{path: path, isStream: true, stream: w}, nil
		}
	}
	return &jsonFile{path: path, isStream: !info.Mode().IsRegular()}, unix.Access(path, unix.W_OK)
}

// checkCreatable tries another name, so that a run without a row leaves no empty report.
func checkCreatable(dir string) error {
	probe, err := os.CreateTemp(dir, ".perftest")
	if err != nil {
		return errors.Unwrap(err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func writesTo(w io.Writer, target fs.FileInfo) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && os.SameFile(info, target)
}

// replace makes document the whole content.
func (f *jsonFile) replace(document string) error {
	if f.isStream {
		return f.send(document)
	}
	return f.edit(func(file *os.File) error { return writeEnd(file, 0, document) })
}

// extend adds an element to the list between head and tail, at a cost that does not grow with the
// list. If the file has been removed or overwritten since the last call, the list starts afresh.
func (f *jsonFile) extend(head, element, tail string) error {
	if f.isStream {
		return f.send(head + element + tail)
	}
	return f.edit(func(file *os.File) error {
		at, text := int64(0), head+element
		if f.endsAsLeft(file) {
			at, text = f.tailAt, ",\n"+element
		}
		f.tail, f.tailAt = tail, at+int64(len(text))
		return writeEnd(file, at, text+tail)
	})
}

func (f *jsonFile) endsAsLeft(file *os.File) bool {
	end := make([]byte, len(f.tail)+1)
	n, _ := file.ReadAt(end, f.tailAt)
	return f.tail != "" && string(end[:n]) == f.tail
}

func (f *jsonFile) edit(change func(*os.File) error) error {
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return errors.Unwrap(err)
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX) // a file system without locks still gets its report
	return errors.Join(change(file), file.Close())
}

func writeEnd(file *os.File, at int64, text string) error {
	if _, err := file.WriteAt([]byte(text), at); err != nil {
		return err
	}
	return file.Truncate(at + int64(len(text)))
}

func (f *jsonFile) send(document string) error {
	if f.stream == nil {
		file, err := openStream(f.path)
		if err != nil {
			return err
		}
		f.stream, f.opened = file, file
	}
	_, err := io.WriteString(f.stream, document)
	return err
}

// openStream polls, because a blocking open of a FIFO that nobody reads would never return.
func openStream(path string) (*os.File, error) {
	for deadline := time.Now().Add(readerWait); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NONBLOCK, 0)
		if !errors.Is(err, unix.ENXIO) {
			return file, err
		}
	}
	return nil, errors.New("nobody is reading from it")
}

func (f *jsonFile) close() error {
	if f.opened == nil {
		return nil
	}
	return f.opened.Close()
}
