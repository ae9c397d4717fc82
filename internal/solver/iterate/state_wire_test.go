package iterate

import (
	"bytes"
	"encoding/gob"
	"errors"
	"reflect"
	"strings"
	"testing"

	"betanmf/internal/inputerror"
	"betanmf/internal/wiretest"
	"betanmf/matrix"
)

func TestWireSchemaIsUnchanged(t *testing.T) {
	wiretest.CheckSchema[wireHeader](t, "testdata/state_schema.txt")
}

func TestStateRoundTripKeepsEveryField(t *testing.T) {
	var expected, decoded State
	wiretest.Fill(&expected.Header)
	expected.Precision, expected.Restarts.Objectives = matrix.F64, make([]float64, 1+max(expected.Restarts.Best, expected.Restarts.Checkpointed))
	for i, length := range expected.Lengths {
		expected.arrays[i] = bytes.Repeat([]byte{byte(i)}, 8*length)
	}
	data, err := expected.MarshalBinary()
	if err := errors.Join(err, decoded.UnmarshalBinary(data)); err != nil || !reflect.DeepEqual(decoded, expected) {
		t.Errorf("decoded %+v with the error %v, expected %+v", decoded.Header, err, expected.Header)
	}
}

func TestNewerStateIsRejected(t *testing.T) {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(wireHeader{Version: wireVersion + 1}); err != nil {
		t.Fatal(err)
	}
	if err := new(State).UnmarshalBinary(data.Bytes()); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}
