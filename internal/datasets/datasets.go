// Package datasets knows the data sets that have names, and downloads them.
package datasets

import (
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
)

// An Entry is a data set that can be asked for by name.
type Entry struct {
	Name    string
	Classes []string
	Train   int               // the number of its training images, so that a study is planned with no download; 0 for the built-in sample
	Address string            // where its files are published; none for the built-in sample
	Sums    map[string]string // the SHA-256 of each file
}

// Sample names the set that is built in.
const Sample = "fashion-mnist-sample"

// Catalog holds every set that has a name.
var Catalog = []Entry{
	{"cifar10", cifar10Classes, 50_000, "https://www.cs.toronto.edu/~kriz/", map[string]string{
		"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
	}},
	{"cifar100", cifar100Classes, 50_000, "https://www.cs.toronto.edu/~kriz/", map[string]string{
		"cifar-100-binary.tar.gz": "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
	}},
	{"svhn", Numbered(10), 73_257, "http://ufldl.stanford.edu/housenumbers/", map[string]string{
		"train_32x32.mat": "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8",
		"test_32x32.mat":  "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b",
	}},
	{"mnist", Numbered(10), 60_000, "https://ossci-datasets.s3.amazonaws.com/mnist/", map[string]string{
		"train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
		"train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
		"t10k-images-idx3-ubyte.gz":  "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
		"t10k-labels-idx1-ubyte.gz":  "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
	}},
	{"fashion-mnist", fashionClasses, 60_000, "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/", map[string]string{
		"train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
		"train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
		"t10k-images-idx3-ubyte.gz":  "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
		"t10k-labels-idx1-ubyte.gz":  "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
	}},
	{Name: Sample, Classes: fashionClasses},
}

var (
	fashionClasses  = strings.Split("T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot", ",")
	cifar10Classes  = strings.Fields("airplane automobile bird cat deer dog frog horse ship truck")
	cifar100Classes = strings.Fields(`
	apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly camel can
	castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile cup dinosaur dolphin
	elephant flatfish forest fox girl hamster house kangaroo keyboard lamp lawn_mower leopard lion lizard lobster
	man maple_tree motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear pickup_truck
	pine_tree plain plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk
	skyscraper snail snake spider squirrel streetcar sunflower sweet_pepper table tank telephone television tiger
	tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm`)
)

// Names lists the data sets that have names.
func Names() []string { return lists.Each(Catalog, func(e Entry) string { return e.Name }) }

// Known reports whether source is a data set's name, whatever its case and
// hyphens, and returns the usual spelling. A name stays a name even where a
// folder is called the same: that folder is ./mnist.
func Known(source string) (name string, ok bool) {
	e, ok := LookUp(source)
	return e.Name, ok
}

// LookUp is [Known] that returns the whole entry.
func LookUp(name string) (Entry, bool) {
	i := slices.IndexFunc(Catalog, func(e Entry) bool { return names.Fold(e.Name) == names.Fold(name) })
	if i < 0 {
		return Entry{}, false
	}
	return Catalog[i], true
}

// Numbered names n classes by their labels.
func Numbered(n int) []string {
	classes := make([]string, n)
	for i := range classes {
		classes[i] = strconv.Itoa(i)
	}
	return classes
}
