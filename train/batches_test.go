package train_test

import (
	"sync/atomic"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func TestStreamedImagesTrainToTheSameBits(t *testing.T) {
	defer func(usual int) { *train.ResidentBytes = usual }(*train.ResidentBytes)
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		want, images := run(t, s, task), task.Images
		var reads atomic.Int64
		task.Images = data.Stream(images, false, func(i int) ([]uint8, []float32, error) {
			reads.Add(1)
			return images.Select([]int{i}).Pixels, nil, nil
		})
		once := run(t, s, task)
		resident := reads.Swap(0)
		*train.ResidentBytes = 0
		streamed := run(t, s, task)
		if !sameBits(once.Final, want.Final) || !sameBits(streamed.Final, want.Final) {
			t.Error("the weights differ")
		}
		if more := int(reads.Load() - resident); more != (task.Epochs-1)*images.Len() {
			t.Errorf("streaming read %d more images, which is not each of them in each later epoch", more)
		}
	})
}
