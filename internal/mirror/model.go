package mirror

import (
	"strings"
	"time"

	"github.com/wb-local/wb-local/engine/refresh"
)

// Repo is a repository's name as keys spell it. GitHub ignores case in names.
func Repo(fullName string) refresh.Repo { return refresh.Repo(strings.ToLower(fullName)) }

// RepositoryID is GitHub's number for a repository, which survives a rename.
type RepositoryID int64

// Repository is a mirrored repository.
type Repository struct {
	ID            RepositoryID `json:"id"`
	FullName      string       `json:"full_name"`
	DefaultBranch string       `json:"default_branch"`
	DefaultHead   string       `json:"default_head"` // the default branch's tip
	Archived      bool         `json:"archived"`
	Gone          bool         `json:"gone"` // last answered "not found, or no access"
	ReadAt        time.Time    `json:"read_at"`
	ListedAt      time.Time    `json:"listed_at,omitzero"` // zero until all its open pull requests have been listed
}

// State is where a pull request stands.
type State string

// The states of a pull request.
const (
	Open   State = "open"
	Closed State = "closed"
	Merged State = "merged"
)

// Mergeable says whether a pull request merges without conflicts. Empty is unknown.
type Mergeable string

// GitHub's answers, once it has worked one out.
const (
	MergesCleanly Mergeable = "clean"
	Conflicts     Mergeable = "conflicts"
)

// Review sums up each reviewer's latest verdict. Empty means that there is none.
type Review string

// One request for changes outweighs any approvals.
const (
	Approved         Review = "approved"
	ChangesRequested Review = "changes_requested"
)

// DeletedFork is the Fork of a pull request whose head repository no longer exists.
const DeletedFork = "(deleted)"

// Listing is what GitHub's lists say of a pull request.
type Listing struct {
	Number        int       `json:"number"`
	Title         string    `json:"title"`
	Author        string    `json:"author"`
	State         State     `json:"state"`
	Draft         bool      `json:"draft"`
	HeadRef       string    `json:"head_ref"`
	HeadSHA       string    `json:"head_sha"`
	Fork          string    `json:"fork,omitempty"` // the head's repository, unless it is the base's
	BaseRef       string    `json:"base_ref"`
	Stack         int       `json:"stack,omitempty"`          // its number, or zero
	StackPosition int       `json:"stack_position,omitempty"` // 1 is the bottom
	StackSize     int       `json:"stack_size,omitempty"`
	UpdatedAt     time.Time `json:"updated_at"`
}

// PullRequest is a mirrored pull request. Its three parts are read separately,
// so each has its own age, and a zero time means "not read yet".
type PullRequest struct {
	Listing
	Gone   bool      `json:"gone,omitempty"` // last answered "not found, or no access"
	ReadAt time.Time `json:"read_at"`

	Mergeable Mergeable `json:"mergeable"`
	Review    Review    `json:"review"`
	DetailsAt time.Time `json:"details_read_at,omitzero"`

	Checks Checks `json:"checks"` // of HeadSHA
}

// Outcome is how a check stands, or how all of a commit's do.
type Outcome string

// A commit is Failing if any check is, else Pending if any is.
const (
	NoChecks Outcome = "none"
	Pending  Outcome = "pending"
	Passing  Outcome = "passing"
	Failing  Outcome = "failing"
)

// Checks are a commit's check runs and statuses.
type Checks struct {
	Outcome Outcome   `json:"outcome"`       // empty until read
	All     []Check   `json:"all,omitempty"` // by name; [Mirror.PullRequests] leaves them out
	ReadAt  time.Time `json:"read_at,omitzero"`
}

// Check is the latest run of a check, or the latest status of a context.
type Check struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"` // GitHub's own word, such as "timed_out"
	URL     string  `json:"url,omitempty"`
}

// Stack is a chain of pull requests, each based on the one below.
type Stack struct {
	Number  int       `json:"number"`
	BaseRef string    `json:"base_ref"`
	Open    bool      `json:"open"`
	Members []int     `json:"members"` // bottom first
	Gone    bool      `json:"gone,omitempty"`
	ReadAt  time.Time `json:"read_at,omitzero"`
}

// Rules are what rulesets and classic protection together ask of the default branch.
type Rules struct {
	Branch         string    `json:"branch"`
	RequiredChecks []string  `json:"required_checks"`
	MergeQueue     bool      `json:"merge_queue"` // GitHub's own is in charge
	ReadAt         time.Time `json:"read_at,omitzero"`
}
